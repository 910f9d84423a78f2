# A neutral object defines, imports and exports globals, tags and tables, and states its features, for any linker.
source "$ACCEPTANCE/support/wasm.bash"

cp "$ACCEPTANCE/../stored/0.2.0/wasm32.json" in.json
link() { "$DOWNHAUL" link -t freestanding-wasm32 "$@"; }
link in.json -k module -o direct.wasm
link in.json -k object -o lowered.o
link lowered.o -k module -o later.wasm
wasm-ld --no-entry lowered.o -o other.wasm
in_node <<'END'
for (const file of ['direct.wasm', 'later.wasm', 'other.wasm']) {
  const m = load(file, {host: {step: 2, 'error code': () => 9}});
  eq([imports(file), exported(file)], [['host.error code', 'host.step'], ['bump', 'count', 'fail', 'memory', 'problem', 'things']]);
  eq([m.bump(), m.count.value, m.things.grow(2)], [3, 42, 3]);
  assert.throws(() => m.things.grow(1), RangeError);
  assert.throws(m.fail, thrown => thrown.getArg(m.problem, 0) == 9);
}
END
llvm-strings direct.wasm >strings.txt
has strings.txt exception-handling
exits 1 "$LD_WASM" --no-entry --shared-memory lowered.o -o shared.wasm
has err.txt 'forbids the feature shared-mem'

refuses() {
  jq "$1" in.json >bad.json
  exits 1 link bad.json -k module -o bad.wasm
  has err.txt "${@:2}"
}
refuses '.symbols[2].signature.global.type = "i64"' count 'takes 8 bytes, and has 4'
refuses '.symbols[4].signature.table.element = "i32"' things 'holds references'
refuses '.symbols[4].signature.table.minimum = 6' things 'past its maximum'
refuses '.symbols[3].signature.results = ["i32"]' 'symbols\[3\]' 'one of global, tag and table'
refuses '.relocations[5].symbol = "count"' 'function raise' 'count, which is used as a global'
refuses '.features += ["shared-mem"]' 'both used and forbidden'
refuses '.arch = "x86_64"' 'feature exception-handling' 'only wasm'
refuses '.arch = "x86_64" | del(.features, .forbidden_features) | .symbols |= .[2:]' count 'global, which only wasm has'
