# The copy of a weak or COMDAT definition that is kept has the strictest alignment of all the copies.
source "$ACCEPTANCE/support/program.bash"
# is_aligned IMAGE SYMBOL BYTES
is_aligned() { same "$((0x$(nm "$1" | awk -v name="$2" '$3 == name { print $1 }') % $3))" 0; }
assemble start <<<'.globl _start; _start: ret; .data; .quad 0'
assemble strict <<<'.data; .balign 256; .weak cell; cell: .long 2; .size cell, 4'
assemble group <<<'.section .data.cell, "awG", @progbits, cell, comdat; .balign 256; .globl cell; cell: .long 2'
assemble common <<<'.comm cell, 4, 256'
assemble weak <<<'.data; .balign 4; .weak cell; cell: .long 1'
assemble strong <<<'.data; .balign 4; .globl cell; cell: .long 1'
assemble first_group <<<'.section .data.cell, "awG", @progbits, cell, comdat; .balign 4; .globl cell; cell: .long 1'
assemble among_others <<<'.data; .balign 4; .globl before; before: .long 7; .weak cell; cell: .long 1'
for inputs in 'weak.o strict.o' 'strict.o strong.o' 'first_group.o group.o' 'common.o strong.o' 'among_others.o strict.o'; do
  "$LD_GNU" start.o $inputs -o program
  is_aligned program cell 256
  "$LD_GNU" -r start.o $inputs -o joined.o
  "$LD_GNU" joined.o -o program
  is_aligned program cell 256
done
llvm-objdump -s -j .data program >data.txt
has data.txt '07000000  ' '00 01000000 '

assemble slow <<<'.weak work; .type work, @function; work: ret'
assemble fast <<<'.balign 128; .weak work; .type work, @function; work: ret'
"$LD_GNU" start.o slow.o fast.o -o program
is_aligned program work 128

# Where that would misalign its neighbours, the link says so.
assemble stuck <<<'.data; .balign 16; .long 7; .weak cell; cell: .long 1'
exits 0 "$LD_GNU" start.o stuck.o strict.o -o program
has err.txt 'warning: strict\.o aligns cell to 256 bytes.*stuck\.o'
