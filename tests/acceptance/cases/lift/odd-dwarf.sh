# What DWARF holds and the model cannot is counted, and DWARF that is damaged or cyclic exits 1.
echo 'int twice(int x) { return 2 * x; }' >twice.c
gcc -O1 -g3 -gsplit-dwarf -c twice.c -o split.o
exits 0 "$DOWNHAUL" lift split.o -o split.json
has err.txt 'split DWARF.* left out: 1'
same "$(jq -c '[.lines[0].file, .lines[0].rows[0].line]' split.json)" '["twice.c",1]'
gcc -O1 -g3 -c twice.c -o macros.o
exits 0 "$DOWNHAUL" lift macros.o -o macros.json
has err.txt 'macros left out: 1'

# with ENTRIES: an object whose one unit has these entries. A reference counts from `unit`.
with() {
  cat >odd.s <<END_OF_ASSEMBLY
.globl f; .type f, @function; f: ret; .size f, 1
.section .debug_abbrev
.byte 1, 0x11, 1, 0x03, 0x08, 0, 0                          # a unit: name
.byte 2, 0x16, 0, 0x03, 0x08, 0x49, 0x13, 0, 0              # a typedef: name, type
.byte 3, 0x2e, 1, 0x31, 0x13, 0x11, 0x01, 0x12, 0x0b, 0, 0  # a function: origin, start, size
.byte 4, 0x2e, 0, 0x03, 0x08, 0, 0                          # an abstract function: name
.byte 5, 0x34, 0, 0x03, 0x08, 0x49, 0x13, 0x02, 0x18, 0, 0  # a variable: name, type, location
.byte 6, 0x0f, 0, 0x49, 0x13, 0, 0                          # a pointer: type
.byte 7, 0x0f, 0, 0, 0, 0                                   # a pointer to void
.section .debug_info
unit: .long end - unit - 4; .short 4; .long .debug_abbrev; .byte 8
.byte 1; .asciz "odd.c"
$1
.byte 0
end:
.section .note.GNU-stack
END_OF_ASSEMBLY
  gcc -c odd.s
}
function='origin: .byte 4; .asciz "f"; pointer: .byte 7; .byte 3; .long origin - unit; .quad f; .byte 1'
# DW_OP_call2 names another entry's expression.
with "$function; .byte 5; .asciz \"x\"; .long pointer - unit; .byte 3, 0x98; .short pointer - unit; .byte 0"
exits 0 "$DOWNHAUL" lift odd.o -o odd.json
has err.txt 'locations of variables left out: 1'
same "$(jq -c '.symbols[] | select(.name == "f").debug.variables' odd.json)" '[{"name":"x","type":0}]'

while IFS='#' read -r entries problem; do
  with "$entries"
  exits 1 "$DOWNHAUL" lift odd.o -o none.json
  has err.txt "odd\.o.*$problem"
done <<'END'
self: .byte 2; .asciz "T"; .long self - unit#made of itself
self: .byte 2; .asciz "T"; .long to - unit; to: .byte 6; .long self - unit#refers to itself
self: .byte 3; .long self - unit; .quad f; .byte 1, 0#its own origin
.byte 2; .asciz "T"; .long 13#names no entry
.byte 9#DWARF cannot be read
END
