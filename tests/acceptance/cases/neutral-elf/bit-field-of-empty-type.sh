# A bit-field whose type has no bytes exits 1 naming the member. lldb would crash on it.
flags() {
  cat >flags.json <<END
{"schema": "downhaul.object.v1", "arch": "x86_64",
 "types": [{"kind": "base", "name": "byte", "encoding": "unsigned", "size": 1}, {"kind": "struct", "name": "Nothing", "size": 0, "members": []},
           {"kind": "struct", "name": "Flags", "size": 1,
            "members": [{"name": "level", "type": 0, "bits": 3}, {"name": "spare", "type": $1, "bit_offset": 3, "bits": 2}]}],
 "sections": [{"name": "vars", "kind": "data", "bytes": "05"}],
 "symbols": [{"name": "flags", "kind": "data", "section": "vars", "size": 1, "debug": {"type": 2}}], "exports": [{"symbol": "flags"}]}
END
  "$DOWNHAUL" link flags.json -o libflags.so -t linux-x86_64 -k shared 2>said.txt
}
shows() {
  TMPDIR=$PWD lldb -x -b -o 'target variable flags' libflags.so >lldb.txt 2>&1 || fail "lldb ended with status $?"
  has lldb.txt "level = '.x05'"
}
flags 0
shows
exits 1 flags 1
has said.txt 'member spare: it has 2 bits, and its type only 0'
