# On ELF and PE the DWARF moves to a file that gdb and llvm-symbolizer find beside the image, wherever the two are taken; `header` too.
source "$ACCEPTANCE/support/debug-file.bash"
source "$ACCEPTANCE/support/neutral.bash"
box_source
(
  split_box elf -gdwarf box.so box.so.debug
  moved box.so box.so.debug
  lacks box.so surface debug_info
  same "$(build_id elf box.so.debug)" "$(build_id elf box.so | grep .)"
  llvm-readelf -Ss box.so.debug >debug.txt 2>/dev/null
  has debug.txt '\.text +NOBITS' '\.symtab' 'FUNC .* area$'
  eu-unstrip box.so box.so.debug -o joined.so
  verified joined.so
  gcc -x c - -x none box.so -Wl,-rpath,'$ORIGIN' -o main <<<'int run(void); int main(void) { return run(); }'
  exits 42 ./main
  under_gdb x86_64 ./main 'break box.c:5' continue 'print surface' 'print *box' backtrace
  has gdb.txt '^\$1 = 42$' '^\$2 = \{width = 6, height = 7, next = 0x0\}$' '^#1 .* run .*box\.c:7$' '^#2 .* main '
  admits box.so 'area origin run'
  has made.h 'int area\(struct Box \*box, int scale\);'
)
source "$ACCEPTANCE/support/pe.bash"
split_box coff -gdwarf box.dll box.dll.debug
moved box.dll box.dll.debug
lacks box.dll surface debug_info
same "$(answer coff box.dll run)" 42
same "$(source_of box.dll area)" 'area box.c:3'
gdb-multiarch -nx -batch -ex 'break box.c:5' -ex 'info scope area' box.dll >gdb.txt 2>&1
has gdb.txt 'Breakpoint 1 at .*box\.c, line 5' 'Symbol surface is'
ask_lldb box.dll 'breakpoint set -f box.c -l 5' 'target variable origin'
has lldb.txt '`area \+ [0-9]+ at box\.c:5' 'width = 6'
same "$(build_id coff box.dll.debug)" "$(build_id coff box.dll | grep .)"
