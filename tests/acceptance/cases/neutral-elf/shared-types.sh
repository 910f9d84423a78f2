# Units share a type and an embedded text, and debuggers, dsymutil and header follow the references on every format.
# units ARCH CODE: the functions f0 to f2, each in a unit of its own, take a pointer to one struct.
units() {
  jq -n --arg arch "$1" --arg code "$2" '[range(3)] as $all | {schema: "downhaul.object.v1", arch: $arch,
    units: [$all[] | {name: "u\(.).toy"}], sources: [{file: "<prelude>", text: "the one text\n"}],
    types: [{kind: "base", name: "int", encoding: "signed", size: 4}, {kind: "pointer", to: 2},
      {kind: "struct", name: "Node", size: 4, members: [{name: "weight", type: 0}]}],
    sections: [$all[] | {name: "s\(.)", kind: "code", bytes: $code}],
    symbols: [$all[] | {name: "f\(.)", kind: "function", section: "s\(.)", size: ($code | length / 2),
      debug: {name: "source\(.)", unit: ., returns: 0, variables: [{name: "node", type: 1, parameter: true}]}}
      + if $arch == "wasm32" then {signature: {parameters: ["i32"], results: ["i32"]}} else {} end],
    exports: [$all[] | {symbol: "f\(.)"}], lines: [$all[] | {function: "f\(.)", file: "<prelude>", rows: [{offset: 0, line: 1}]}]}' >units.json
}
once() {
  llvm-dwarfdump --verify "$1" >verified.txt
  llvm-dwarfdump --debug-info "$1" >info.txt
  same "$(grep -c DW_TAG_structure_type info.txt) $(grep -c 'DW_AT_type.*"Node \*"' info.txt)" '1 3'
  same "$(grep -ao 'the one text' "$1" | wc -l)" 1
}
in_lldb() {
  lldb -x -b -o 'image lookup -vn source2' "$1" >lldb.txt
  has lldb.txt 'name = "node", type = "Node \*"'
}
# An earlier object moves the units, and so what the references must hold.
for link in 'linux-x86_64 shared' 'windows-x86_64 shared' 'darwin-x86_64 shared' 'freestanding-wasm32 module'; do
  read -r target kind <<<"$link"
  if [[ $kind == module ]]; then units wasm32 0020000b; else units x86_64 c3; fi
  jq '.units |= .[:1] | .symbols = [.symbols[0] | .name = "first" | .debug = {}] | .exports = [{symbol: "first"}]
    | del(.types, .lines, .sources)' units.json >first.json
  "$DOWNHAUL" link first.json units.json -o "$target" -t "$target" -k "$kind"
  once "$target"
  in_lldb "$target"
  "$DOWNHAUL" header "$target" >header.h
  has header.h 'int weight;' '^int f2\(struct Node \*node\);'
done
gdb -nx -batch -ex 'ptype source2' -ex 'ptype struct Node' linux-x86_64 >gdb.txt
has gdb.txt 'int \(struct Node \*\)' 'int weight;'

units x86_64 c3
"$DOWNHAUL" link units.json -o units.o -t darwin-x86_64 -k object
ld64.lld -arch x86_64 -platform_version macos 13.0 13.0 -dylib units.o -o libunits.dylib
same "$(dsymutil libunits.dylib 2>&1)" ''
once libunits.dylib.dSYM/Contents/Resources/DWARF/libunits.dylib
in_lldb libunits.dylib
