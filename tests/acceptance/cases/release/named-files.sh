# --whole-archive takes the one archive that it names, in its place; it and --version-script are inputs of a carrier.
source "$ACCEPTANCE/support/exports.bash"
mkdir parts
for name in first wanted spare last; do echo "int $name(void) { return ${#name}; }" >$name.c; done
echo 'V1 { global: wanted; first; last; local: *; };' >parts/lib.map
for format in coff macho wasm elf; do
  cc_for $format first.c wanted.c spare.c last.c
  rm -f parts/*.a
  llvm-ar rc parts/whole.a wanted.o
  llvm-ar rc parts/lazy.a spare.o
  library_for $format lib.dll first.o --whole-archive parts/whole.a parts/lazy.a last.o --no-gc-sections --export first \
    --version-script parts/lib.map --carrier build.json 2>err.txt
  same "$(llvm-nm -n lib.dll | grep -Eo '(first|wanted|spare|last)$' | paste -sd' ')" 'first wanted last'
  json build.json '[.inputs[].name] | sort | join(" ")' 'first.o last.o lazy.a lib.map whole.a'
  json build.json '[.plan.whole_archives, .plan.version_scripts]' '[["whole.a"],["lib.map"]]'
  "$DOWNHAUL" verify build.json
done
llvm-nm -D lib.dll >symbols.txt
has symbols.txt 'wanted@@V1'

# An archive is enough for a link, and a plan need not list it among its inputs.
linux --whole-archive parts/whole.a -k shared -o lib.so
same "$(answer elf lib.so wanted)" 6
mv lib.so flags.so
echo '{"target": "linux-x86_64", "kind": "shared", "output": "lib.so", "whole_archives": ["parts/whole.a"]}' >plan.json
"$DOWNHAUL" link --plan plan.json
cmp lib.so flags.so
linux ./parts/whole.a --whole-archive parts/whole.a -k shared -o lib.so
cmp lib.so flags.so
refused 1 'gone\.a' -- linux first.o --whole-archive gone.a -k shared -o lib.so
