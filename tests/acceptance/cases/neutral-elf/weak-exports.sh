# The export of a weak or COMDAT definition stands for the definition that wins, under any name and by every road.
object() {
  jq -n --arg arch "$arch" '{schema: "downhaul.object.v1", $arch, sections: [{name: "data", kind: "data", bytes: "01000000"}],
    symbols: [{name: "value", kind: "data", section: "data", size: 4}]} | '"$1"
}
# addresses: prints each export's address.
addresses() {
  case $target in
    linux-*) llvm-nm -D --defined-only out | cut -d' ' -f1 ;;
    windows-*) llvm-readobj --coff-exports out | awk '$1 == "RVA:" { print $2 }' ;;
    darwin-*) llvm-objdump --macho --exports-trie out | awk '/^0x/ { print $1 }' ;;
    *) node -p 'const { memory, ...others } = new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync("out"))).exports;
      Object.values(others).map(global => global.value).join("\n")' ;;
  esac
}
for target in linux-x86_64 windows-x86_64 darwin-aarch64 freestanding-wasm32; do
  arch=${target#*-} kind=shared
  [[ $arch != wasm32 ]] || kind=module
  link() { "$DOWNHAUL" link -t $target "$@"; }
  exports='.exports = [{symbol: "value"}, {symbol: "value", name: "other"}]'
  object . >weak-winner.json
  object ".symbols[0].binding = \"weak\" | $exports" >weak.json
  object '.sections[0].comdat = "value"' >comdat-winner.json
  object ".sections[0].comdat = \"value\" | $exports" >comdat.json
  for loser in weak comdat; do
    link $loser.json -k object -o $loser.o
    for road in json o; do
      echo "$target $loser.$road" >&2
      link $loser-winner.json $loser.$road -k $kind -o out
      same "$(addresses | uniq -c | awk '{ print $1 }')" 2
    done
  done
done

# On ELF the object's own use of a variable that has only another name follows the winner, and a client's copy of it.
arch=x86_64
object '.symbols[0].binding = "weak" | .sections += [{name: "code", kind: "code", bytes: "488b05000000008b00c3"}]
  | .symbols += [{name: "get", kind: "function", section: "code", size: 10}]
  | .relocations = [{section: "code", offset: 3, kind: "got_load", symbol: "value"}]
  | .exports = [{symbol: "value", name: "other"}, {symbol: "get"}]' >weak.json
object '.sections[0].bytes = "02000000"' >winner.json
echo 'extern int other; int get(void); int main(void) { int first = get(); other += 3; return 10 * first + get(); }' >main.c
"$DOWNHAUL" link weak.json -t linux-x86_64 -k object -o weak.o
for road in json o; do
  "$DOWNHAUL" link weak.$road winner.json -t linux-x86_64 -k shared -o libvalue.so
  gcc -no-pie main.c -L. -lvalue -Wl,-rpath,"$PWD" -o main
  exits 25 ./main
done
