# Code built with -fsplit-stack makes room before it calls code built without, and only then.
source "$ACCEPTANCE/support/gnu.bash"
cat >deep.c <<'END'
void roomy(void);
int large(int n) { volatile char pad[4000]; pad[0] = 0; roomy(); return n ? large(n - 1) + pad[0] : 0; }
int small(int n) { roomy(); return n ? small(n - 1) : 0; }
int own(int n) { return n ? own(n - 1) : 0; }
int main(void) { return large(3000) + small(300) + own(1000000); }
END
echo 'void roomy(void) { volatile char pad[12000]; for (int i = 0; i < 12000; i++) pad[i] = 1; }' >roomy.c
gcc -c roomy.c
gcc -shared -fPIC roomy.c -o libroomy.so
for cc in gcc 'gcc -fcf-protection -ffunction-sections' clang; do for callee in roomy.o ./libroomy.so; do
  $cc -fsplit-stack -c deep.c
  link -fsplit-stack -pthread deep.o $callee -o deep
  exits 0 ./deep
  for name in large small own; do objdump -d --disassemble=$name deep >$name.txt; done
  has large.txt 'lea +-0x10[0-9a-f]{4}\(%rsp\)' '<__morestack_non_split>'
  has small.txt stc '<__morestack_non_split>'
  has own.txt 'cmp +%fs:0x70' '<__morestack>'
done; done

rejects 1 -r deep.o roomy.o
has err.txt 'roomy\.o.*split-stack code of deep\.o'
as -o unchecked.o <<<'.globl _start; .type _start, @function; _start: call roomy; .size _start, . - _start
.section .note.GNU-split-stack, ""'
rejects 1 unchecked.o roomy.o
has err.txt '_start .*split-stack check'
