# In a Linux program made of neutral objects alone, nothing calls a constructor, and the link says so.
# prepare: mov dword [state], 42; ret     _start: mov edi, [state]; call exit
cat >program.json <<'END'
{"schema": "downhaul.object.v1", "arch": "x86_64",
 "sections": [{"name": "code", "kind": "code", "bytes": "c705000000002a000000c38b3d00000000e800000000"},
              {"name": "vars", "kind": "zeroed", "size": 4}],
 "symbols": [{"name": "prepare", "kind": "function", "section": "code", "size": 11},
             {"name": "_start", "kind": "function", "section": "code", "offset": 11, "size": 11},
             {"name": "state", "kind": "data", "section": "vars", "size": 4}, {"name": "exit", "kind": "function"}],
 "relocations": [{"section": "code", "offset": 2, "kind": "pc32", "symbol": "state", "addend": -4},
                 {"section": "code", "offset": 13, "kind": "pc32", "symbol": "state"},
                 {"section": "code", "offset": 18, "kind": "call", "symbol": "exit"}],
 "imports": [{"symbol": "exit", "library": "c"}], "constructors": [{"function": "prepare"}]}
END
"$DOWNHAUL" link program.json -o program -t linux-x86_64-gnu -k bin 2>said.txt
has said.txt 'warning.*constructors.*__init_array_start'
