# A variable is located wherever CodeView can say where it is, on both architectures, and is optimized out elsewhere.
source "$ACCEPTANCE/support/codeview.bash"
cat >x.json <<'END'
{"schema": "downhaul.object.v1", "arch": "x86_64", "unit": {"name": "x.toy", "directory": "/src"}, "sources": [{"file": "x.toy", "text": "abc"}],
 "types": [{"kind": "base", "name": "int", "encoding": "signed", "size": 4},
  {"kind": "struct", "name": "Three", "size": 12, "members": [{"name": "a", "type": 0}, {"name": "b", "type": 0, "offset": 4}, {"name": "c", "type": 0, "offset": 8}]}],
 "sections": [{"name": "code", "kind": "code", "bytes": "534883ec20909090904883c4205bc3"}, {"name": "vars", "kind": "zeroed", "size": 8},
  {"name": "tls", "kind": "thread_zeroed", "size": 4}],
 "symbols": [{"name": "cells", "kind": "data", "section": "vars", "size": 8},
  {"name": "mine", "kind": "thread_local", "section": "tls", "size": 4, "debug": {"type": 0}},
  {"name": "f", "kind": "function", "section": "code", "size": 15, "debug": {"returns": 0, "variables": [
    {"name": "slot", "type": 0, "location": {"cfa": -24}},
    {"name": "moves", "type": 0, "parameter": true, "locations": [{"start": 6, "end": 8, "location": {"register": "r9"}},
      {"start": 0, "end": 6, "location": {"register": "rcx"}}, {"start": 8, "end": 15, "location": {"entry_value": "rcx"}}]},
    {"name": "split", "type": 1, "location": {"pieces": [{"bits": 32, "location": {"register": "rbx"}},
      {"bit_offset": 32, "bits": 48, "location": {"stack": 8}}]}},
    {"name": "boxed", "type": 1, "location": {"addressed": ["stack_pointer", {"constant": 16}, "add", {"load": 8}]}},
    {"name": "next", "type": 0, "location": {"computed": [{"register": "rbx"}, {"constant": 1}, "add"]}},
    {"name": "limit", "type": 0, "location": {"constant": -70000}},
    {"name": "brief", "type": 0, "locations": [{"start": 5, "end": 6, "location": {"constant": 1}}]},
    {"name": "calls", "type": 0, "location": {"symbol": {"name": "cells", "offset": 4}}}],
   "scopes": [{"ranges": [{"start": 5, "end": 6}, {"start": 7, "end": 9}], "variables": [{"name": "inner", "type": 0, "location": {"register": "rsi"}}]},
    {"depth": 1, "ranges": [{"start": 7, "end": 9}], "inlined": {"name": "g", "declared": {"file": "g.toy", "line": 20}, "called": {"file": "x.toy", "line": 6}}},
    {"depth": 2, "ranges": [{"start": 8, "end": 9}], "variables": [{"name": "deep", "type": 0, "location": {"register": "rdi"}}]},
    {"depth": 3, "ranges": [{"start": 8, "end": 9}], "inlined": {"name": "h", "declared": {"file": "g.toy", "line": 30}, "called": {"file": "g.toy", "line": 22}}}]}}],
 "exports": [{"symbol": "f"}],
 "lines": [{"function": "f", "file": "x.toy", "rows": [{"offset": 0, "line": 3}, {"offset": 5, "line": 4, "column": 7}, {"offset": 6, "line": 0}, {"offset": 9, "line": 8}]},
  {"function": "f", "file": "g.toy", "rows": [{"offset": 7, "line": 21}, {"offset": 8, "line": 29}]}],
 "frames": [{"function": "f", "prologue": [{"end": 1, "op": "save", "registers": ["rbx"], "cfa_offset": -16, "grow": 8}, {"end": 5, "op": "grow", "bytes": 32}]}]}
END
through_lld x x86_64
records x.pdb --symbols --globals -l
has pdb.txt "/src/x.toy \\(SHA-256: $(printf abc | sha256sum | cut -c-64 | tr a-f A-F)" 'S_GTHREAD32.*`mine`' 'S_CONSTANT.*`limit`.*value = -70000' \
  'S_LDATA32.*`calls`.*:0004' '`next`.*optimized away' '`brief`.*optimized away' '`boxed`.*\(Three&\)' \
  'register = ECX.*length = 6' 'register = R9D.*length = 2' 'SUBFIELD_REGISTER.*EBX.*offset in parent = 0' 'RSP, offset = 8, offset in parent = 4, has spilled udt = true'
lacks pdb.txt 'offset in parent = 8'
at=$(export_address x.dll f)
same "$(frames_in x.dll $((at + 6)) $((at + 7)) $((at + 8)) $((at + 9)))" \
  'f x.toy:4 g g.toy:21 f x.toy:6 h g.toy:29 g g.toy:22 f x.toy:6 f x.toy:8'
llvm-symbolizer --obj=x.dll $((at + 5)) >column.txt
has column.txt 'x\.toy:4:7$'
in_lldb x.dll "image lookup -v -a $((at + 5))"
has lldb.txt '"slot".*RSP\+24\b' '"moves".*1000, .*1006\) -> DW_OP_reg' '"inner".*DW_OP_reg' '"boxed".*RSP\+16\b'
in_lldb x.dll "image lookup -v -a $((at + 6))"
has lldb.txt '"moves".*1006, .*1008\) -> DW_OP_reg'
lacks lldb.txt '"inner"'
in_lldb x.dll "image lookup -v -a $((at + 8))"
has lldb.txt '"deep".*DW_OP_reg'
lacks lldb.txt '"moves".*DW_OP'

# stp x29, x30, [sp, #-32]!; mov x29, sp; nop; ldp x29, x30, [sp], #32; ret
cat >arm.json <<'END'
{"schema": "downhaul.object.v1", "arch": "aarch64",
 "types": [{"kind": "base", "name": "int", "encoding": "signed", "size": 4}, {"kind": "base", "name": "double", "encoding": "float", "size": 8}],
 "sections": [{"name": "code", "kind": "code", "align": 4, "bytes": "fd7bbea9fd0300911f2003d5fd7bc2a8c0035fd6"}],
 "symbols": [{"name": "f", "kind": "function", "section": "code", "size": 20, "debug": {"variables": [
   {"name": "n", "type": 0, "location": {"register": "x19"}}, {"name": "real", "type": 1, "location": {"register": "d8"}},
   {"name": "slot", "type": 0, "location": {"cfa": -8}}]}}],
 "exports": [{"symbol": "f"}], "lines": [{"function": "f", "file": "arm.toy", "rows": [{"offset": 0, "line": 1}, {"offset": 8, "line": 2}]}],
 "frames": [{"function": "f", "prologue": [{"end": 4, "op": "save", "registers": ["x29", "x30"], "cfa_offset": -32, "grow": 32},
   {"end": 8, "op": "set_frame", "register": "x29"}]}]}
END
through_lld arm aarch64
records arm.pdb --symbols
has pdb.txt 'machine = arm64' 'register = ARM64_W19' 'register = ARM64_D8' 'register = ARM64_FP, offset = 24'
same "$(frames_in arm.dll $(($(export_address arm.dll f) + 8)))" 'f arm.toy:2'
