# Every kind of type and of location lowers to sound DWARF on each format, which lldb, dsymutil, header and diff read.
stored=$ACCEPTANCE/../stored/0.2.0
# LLVM cannot decode most typed operations, whoever writes them. binutils can.
"$DOWNHAUL" link "$stored/debug.json" -o typed.so -t linux-x86_64 -k shared
readelf --debug-dump=info typed.so >info.txt
has info.txt 'regval_type: 17 .*const_type.*8 byte block: 0 0 0 0 0 0 f0 3f.*DW_OP_plus; DW_OP_convert.*reinterpret.*deref_type: 8 .*pick: 1'
jq 'del(.symbols[2].debug.variables[] | select(.name == "sum"))' "$stored/debug.json" >all.json
described() {
  llvm-dwarfdump --verify "$1" >verified.txt
  llvm-dwarfdump --debug-info --debug-line "$1" >info.txt
  has info.txt DW_TAG_inheritance DW_TAG_ptr_to_member_type DW_AT_GNU_vector DW_TAG_call_site_parameter DW_TAG_label \
    'DW_OP_entry_value\(DW_OP_reg5' 'DW_OP_piece 0x8, DW_OP_implicit_value' ' 6 +0 +1 +0 +300 '
  lldb -x -b -o 'image lookup -vn area' -o 'type lookup Shape' "$1" >lldb.txt
  has lldb.txt 'geo::Box<int, 3>::area' 'name = "text", type = "Text"|name = "seven", type = "int"' 'int radius;'
}
for target in linux-x86_64 windows-x86_64 darwin-x86_64; do
  echo "$target" >&2
  "$DOWNHAUL" link all.json -o "$target" -t "$target" -k shared
  described "$target"
  "$DOWNHAUL" header "$target" >header.h
  "$DOWNHAUL" diff "$target" "$target"
done

"$DOWNHAUL" link all.json -o all.o -t darwin-x86_64 -k object
ld64.lld -arch x86_64 -platform_version macos 13.0 13.0 -dylib all.o -o liball.dylib
same "$(dsymutil liball.dylib 2>&1)" ''
lldb -x -b -o 'image lookup -vn area' liball.dylib >lldb.txt
has lldb.txt 'name = "seven", type = "int"'

"$DOWNHAUL" link "$stored/debug-wasm32.json" -o same.wasm -t freestanding-wasm32 -k module
llvm-dwarfdump --verify same.wasm >verified.txt
llvm-dwarfdump --debug-info same.wasm >info.txt
has info.txt 'frame_base.*DW_OP_WASM_location 0x3 0x[01], DW_OP_stack_value' 'DW_OP_fbreg \+12' ': DW_OP_WASM_location 0x2 0x0, DW_OP_stack_value' \
  'location.*DW_OP_WASM_location 0x3 0x[01], DW_OP_stack_value' 'DW_OP_WASM_location 0x0 0x1, DW_OP_WASM_location 0x2 0x0, DW_OP_plus'
