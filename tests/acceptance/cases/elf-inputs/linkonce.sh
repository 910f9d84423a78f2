# Of two .gnu.linkonce sections with one name, the first is kept and the second is no duplicate.
for n in 1 2; do
  cat >part$n.s <<E
.section .gnu.linkonce.t.shared_thunk,"ax",@progbits
.globl shared_thunk
.hidden shared_thunk
shared_thunk: mov \$21, %eax
  ret
.text
.globl part$n
part$n: jmp shared_thunk
.section .note.GNU-stack,"",@progbits
E
done
echo 'int part1(void), part2(void); int main(void) { return part1() + part2(); }' >main.c
gcc -B"$LD_DIR" main.c part1.s part2.s -o main
exits 42 ./main
readelf -SW main >sections.txt
lacks sections.txt linkonce

# It also gives way to a group for the same function, and survives -r.
sed 's/^.section .gnu.linkonce.*/.section .text.shared_thunk,"axG",@progbits,shared_thunk,comdat/' part1.s >group.s
gcc -c part2.s
"$LD_GNU" -r part2.o -o again.o
gcc -B"$LD_DIR" main.c group.s again.o -o main
exits 42 ./main
