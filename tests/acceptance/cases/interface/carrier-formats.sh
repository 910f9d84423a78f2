# A link of any format and kind is carried, and each format's library has the same exports as the others'.
source "$ACCEPTANCE/support/program.bash"
echo 'struct pair { int a; long long b; }; int total = 1; int add(struct pair *p) { return total += p->a; }' >lib.c
mkdir in out
# carried FORMAT OUTPUT ARG...
carried() {
  local flags=(-gdwarf)
  [[ $1 != elf ]] || flags+=(-fPIC)
  cc_for "$1" "${flags[@]}" lib.c -o in/lib.o
  "$DOWNHAUL" link in/lib.o -o "out/$2" --carrier "$2.json" "${@:3}"
  rm in/lib.o
  exits 0 "$DOWNHAUL" verify "$2.json"
}
both=(--export add --export total)
carried elf lib.so -t linux-x86_64 -k shared --compress-debug-sections zstd
carried macho lib.dylib -t darwin-aarch64 -k shared --interface out/lib.tbd
carried coff lib.dll -t windows-x86_64 -k shared "${both[@]}" --interface out/lib.lib --compress-debug-sections zlib
carried wasm lib.wasm -t freestanding-wasm32 -k module "${both[@]}"
for library in lib.{so,dylib,dll,wasm}; do
  json $library.json '[.exports[].prototype]' '["int add(struct pair *p);","extern int total;"]'
  exits 0 "$DOWNHAUL" diff lib.so.json $library.json --json
  delta exports ''
done
carried elf lib.a -t linux-x86_64 -k static
carried elf all.o -t linux-x86_64 -k object
carried elf lib.bin -t freestanding-x86_64 -k bin --format flat --entry add
json lib.bin.json '[.exports, [.artifacts[].path]]' '[[],["c-header/lib.bin.h","c-header/lib.bin.json","native/lib.bin"]]'
