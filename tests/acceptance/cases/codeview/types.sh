# Every kind of type has a form in CodeView, in which lldb prints values.
source "$ACCEPTANCE/support/codeview.bash"
cp "$ACCEPTANCE/../stored/0.2.0/debug.json" all.json
through_lld all x86_64
records all.pdb --types --ids --globals --symbols
has pdb.txt 'LF_CLASS.*`geo::Box<int, 3>`.*sizeof 16' 'LF_ONEMETHOD \[name = `area`\].*offset = 0, attrs = public intro virtual' \
  'LF_MEMBER \[name = `side`.*offset = 8, attrs = private' 'LF_ENUM .*`geo::Box<int, 3>::Side`' 'LF_MFUNC_ID.*name = area' \
  'S_CONSTANT.*`geo::Box<int, 3>::sides`.*value = 6' 'S_CONSTANT.*`geo::limit`.*value = 9' 'mode = member fn pointer' \
  'S_GPROC32 .*`geo::Box<int, 3>::area`' 'S_LPROC32 .*`area.cold`' 'S_LABEL32.*`rare`' 'S_UNAMESPACE.*`geo`' 'LF_UDT_SRC_LINE.*line = 4'
lacks pdb.txt LF_VBCLASS
at=$(export_address all.dll area)
same "$(frames_in all.dll $((at + 2)))" 'geo::side all.toy:6 area all.toy:6'
in_lldb all.dll "image lookup -v -a $((at + 2))" 'image lookup -t "geo::Box<int, 3>"'
has lldb.txt 'virtual int area\(\);' 'name = "n", type = "int".*RSP\+8\b'

cat >values.json <<'END'
{"schema": "downhaul.object.v1", "arch": "aarch64", "unit": {"name": "v.toy", "directory": "C:\\src", "language": "zig"},
 "types": [{"kind": "base", "name": "i32", "encoding": "signed", "size": 4},
  {"kind": "tagged_union", "name": "Shape", "size": 8, "tag": {"type": 0}, "variants": [
    {"name": "Dot", "value": 0}, {"name": "Circle", "value": -1, "fields": [{"name": "radius", "type": 0, "offset": 4}]}]},
  {"kind": "base", "name": "u8", "encoding": "unsigned", "size": 1}, {"kind": "slice", "name": "[]u8", "of": 2, "text": true},
  {"kind": "union", "size": 4, "members": [{"name": "whole", "type": 0}, {"name": "low", "type": 2}]},
  {"kind": "struct", "name": "Base", "size": 4, "members": [{"name": "id", "type": 0}]},
  {"kind": "struct", "name": "Node", "size": 12, "members": [{"kind": "base", "type": 5}, {"type": 4, "offset": 4},
    {"name": "bits", "type": 0, "offset": 9, "bit_offset": 1, "bits": 3}]},
  {"kind": "struct", "name": "Base", "size": 2, "members": [{"name": "other", "type": 2, "offset": 1}]},
  {"kind": "array", "of": 7, "count": 2}, {"kind": "base", "name": "u24", "encoding": "unsigned", "size": 3}],
 "sections": [{"name": "vars", "kind": "data", "align": 8,
   "bytes": "ffffffff05000000000000000000000003000000000000000700000002010000000600000041004201020300"}],
 "symbols": [{"name": "shape", "kind": "data", "section": "vars", "size": 8, "debug": {"type": 1}},
  {"name": "text", "kind": "data", "section": "vars", "offset": 8, "size": 16, "debug": {"type": 3}},
  {"name": "node", "kind": "data", "section": "vars", "offset": 24, "size": 12, "debug": {"type": 6}},
  {"name": "pair", "kind": "data", "section": "vars", "offset": 36, "size": 4, "debug": {"type": 8}},
  {"name": "odd", "kind": "data", "section": "vars", "offset": 40, "size": 3, "debug": {"type": 9}}]}
END
through_lld values aarch64
in_lldb values.dll 'target variable shape text node pair odd'
tr -s ' \n' ' ' <lldb.txt >values.txt
has values.txt 'tag = Circle.*radius = 5' 'data_ptr = .*length = 3' 'id = 7.*whole = 258.*bits = 3' "other = 'A'.*other = 'B'" \
  'u24\) odd = .*01.*02.*03'
