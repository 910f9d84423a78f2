# A record that cannot be true of its code or its type exits 1, naming the place.
# push rbx; call run; mov eax, [rip + cell]; pop rbx; ret
cat >good.json <<'END_OF_JSON'
{"schema": "downhaul.object.v1", "arch": "x86_64",
 "types": [{"kind": "base", "name": "byte", "encoding": "signed", "size": 1}, {"kind": "base", "name": "real", "encoding": "float", "size": 8},
           {"kind": "typedef", "name": "Later", "of": 3}, {"kind": "array", "of": 1, "count": 2},
           {"kind": "struct", "name": "Pair", "size": 24, "members": [{"name": "two", "type": 2}, {"name": "flag", "type": 0, "offset": 16, "bits": 8}]},
           {"kind": "enum", "name": "Side", "of": 0, "values": [{"name": "left", "value": -128}, {"name": "right", "value": 127}]},
           {"kind": "typedef", "name": "Nothing"}, {"kind": "function"}, {"kind": "opaque", "name": "Secret"}],
 "sections": [{"name": "code", "kind": "code", "bytes": "53e8000000008b05000000005bc3"}, {"name": "vars", "kind": "zeroed", "size": 32}],
 "symbols": [{"name": "run", "kind": "function", "section": "code", "size": 14,
              "debug": {"variables": [{"name": "x", "type": 0, "location": {"constant": 127}}]}},
             {"name": "cell", "kind": "data", "section": "vars", "size": 24, "debug": {"type": 4}}],
 "relocations": [{"section": "code", "offset": 2, "kind": "call", "symbol": "run"}, {"section": "code", "offset": 8, "kind": "pc32", "symbol": "cell"}],
 "exports": [{"symbol": "run"}],
 "frames": [{"function": "run", "prologue": [{"end": 1, "op": "save", "registers": ["rbx"], "cfa_offset": -16, "grow": 8}]}]}
END_OF_JSON
"$DOWNHAUL" link good.json -o good.o -t linux-x86_64 -k object

while IFS='#' read -r change problem; do
  jq "def x: .symbols[0].debug.variables[0]; def step: .frames[0].prologue[0]; $change" good.json >bad.json
  exits 1 "$DOWNHAUL" link bad.json -o bad.o -t linux-x86_64 -k object
  has err.txt "$problem"
done <<'END_OF_CHANGES'
.types[3].count = 4#Pair: member two: it lies past the end
.types += [{kind: "array", of: 1, count: 1e9}, {kind: "array", of: 9, count: 1e9}]#types\[10\]: it is too large
.types[3].of = 7#types\[3\]: its element: its type is a function's
.types[4].members[0].type = 6#member two: its type is void
.types[4].members[1].bits = 9#member flag: it has 9 bits, and its type only 8
.types[4].members[1].type = 8#member flag: it is a bit-field of an opaque type
.types[5].values[1].value = 128#Side: value right: 128 does not fit
.types[5].values[1].name = "left"#Side: it has two values named left
.types[5].of = 1#Side: .* integer base type
.types[7].parameters = [6]#types\[7\]: a parameter is void
.symbols[1].size = 16#variable cell: its type takes 24 bytes, and it has only 16
.symbols[0].debug.returns = 7#function run: it returns a function
x.location.constant = 128#variable x: 128 does not fit
x.type = 6#variable x: its type is void
x += {type: 2, location: {register: "rax"}}#variable x: its 16 bytes do not fit in rax
x.location = {memory: {register: "xmm0", offset: 0}}#variable x: xmm0 cannot hold an address
.symbols[0].debug.scopes = [{ranges: [{start: 1, "end": 6}], variables: [x + {parameter: true}]}]#function run: a block has a parameter
.relocations[0].offset = 1#relocations\[0\]: .* operand of a `call`
.relocations[0].symbol = "cell"#relocations\[0\]: .* cell is a variable, and cannot be called
.relocations[0].kind = "got_pc32"#relocations\[0\]: .* ends with `\[rip
.relocations[1].offset = 7#relocations\[1\]: .* operand `\[rip
.relocations[1].kind = "got_load"#relocations\[1\]: .* 64-bit `mov`
step.registers = ["rbp"]#function run: .* moves rbx, not rbp
step.grow = 16#function run: .* moves the stack pointer by -8, not by -16
.frames[0].prologue += [{"end": 1, op: "save", registers: ["rbp"], cfa_offset: -16}]#function run: the frame saves rbp on top of rbx
.frames[0].prologue = []#function run: its frame is empty, but
.sources = [{file: "a", text: "one"}, {file: "a", text: "two"}]#source a: it has two texts
.symbols += [{name: "f", kind: "function", hidden: true}] | .imports = [{symbol: "f", library: "c"}]#imports\[0\], function f: it is hidden
END_OF_CHANGES

jq -n '{schema: "downhaul.object.v1", arch: "aarch64", sections: [{name: "code", kind: "code", bytes: "c0035fd6"}],
  symbols: [{name: "run", kind: "function", section: "code", size: 4}],
  lines: [{function: "run", file: "a.toy", rows: [{offset: 2, line: 1}]}]}' >bad.json
exits 1 "$DOWNHAUL" link bad.json -o bad.o -t linux-aarch64 -k object
has err.txt 'function run: the row for line 1: no instruction starts at offset 2'

jq -n '{schema: "downhaul.object.v1", arch: "wasm32", types: [{kind: "pointer"}], sections: [{name: "code", kind: "code", bytes: "01017f0b"}],
  symbols: [{name: "run", kind: "function", section: "code", size: 4, signature: {parameters: ["i32"]},
    debug: {variables: [{name: "x", type: 0, location: {local: 1}}, {name: "y", type: 0, location: {local: 2}}]}}]}' >bad.json
exits 1 "$DOWNHAUL" link bad.json -o bad.o -t freestanding-wasm32 -k object
has err.txt 'function run: variable y: the function has no local 2'
