# A thread-local access to what another neutral object defines as an ordinary variable exits 1, naming it. So does the reverse.
cat >user.json <<'END'
{"schema": "downhaul.object.v1", "arch": "x86_64",
 "symbols": [{"name": "where", "kind": "function"}, {"name": "counter", "kind": "thread_local"}],
 "tls_accessors": [{"function": "where", "variable": "counter"}], "exports": [{"symbol": "where"}]}
END
cat >owner.json <<'END'
{"schema": "downhaul.object.v1", "arch": "x86_64", "sections": [{"name": "vars", "kind": "data", "bytes": "07000000"}],
 "symbols": [{"name": "counter", "kind": "data", "section": "vars", "size": 4}]}
END
link() { exits 1 "$DOWNHAUL" link "$@" -o lib.dll -t windows-x86_64 -k shared; }
link user.json owner.json
has err.txt 'counter is used as a thread-local'
jq '.symbols[1].binding = "weak"' user.json >weak.json
link weak.json
has err.txt 'counter is used as a thread-local'

jq '.sections[0].kind = "thread_data" | .symbols[0].kind = "thread_local"' owner.json >local.json
for kind in pc32 got_load; do
  # mov rax, [counter]; ret
  jq -n --arg kind $kind '{schema: "downhaul.object.v1", arch: "x86_64",
    sections: [{name: "code", kind: "code", bytes: "488b0500000000c3"}],
    symbols: [{name: "get", kind: "function", section: "code", size: 8}, {name: "counter", kind: "data"}],
    relocations: [{section: "code", offset: 3, kind: $kind, symbol: "counter"}], exports: [{symbol: "get"}]}' >plain.json
  link plain.json local.json
  has err.txt 'counter is thread-local'
done
