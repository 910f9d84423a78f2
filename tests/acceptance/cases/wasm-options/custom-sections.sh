# Users' custom sections are joined in link order and survive stripping; the linker's own survive only if kept.
source "$ACCEPTANCE/support/wasm.bash"

for word in one two; do
  printf '%s\n' '.section .custom_section.notes,"",@' ".ascii \"$word\"" >$word.s
done
echo 'int run(void) { return 1; }' >a.c
bare_cc -g a.c
bare_cc one.s two.s
link() { "$LD_WASM" --no-entry two.o a.o one.o --export=run "$@"; }
link --build-id=0x0102 -o whole.wasm
link --strip-all --keep-section=target_features -o stripped.wasm
in_node <<'END'
const sections = (file, name) => WebAssembly.Module.customSections(compile(file), name).map(it => Buffer.from(it).toString());
const present = file => ['name', 'producers', 'target_features', '.debug_info'].filter(name => sections(file, name).length);
eq([sections('whole.wasm', 'notes'), sections('stripped.wasm', 'notes')], [['twoone'], ['twoone']]);
eq([present('whole.wasm').length, present('stripped.wasm')], [4, ['target_features']]);
assert.match(sections('whole.wasm', 'producers')[0], /clang/);
eq(sections('whole.wasm', 'build_id'), ['\x02\x01\x02']);
END
