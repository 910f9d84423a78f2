# With --relax-gp, RISC-V code reaches nearby data from the global pointer in one instruction, and other data as before.
source "$ACCEPTANCE/support/cross.bash"
arch=riscv64
cat >count.c <<'E'
int small = 40;
short other = 2;
char large[20000] = {[19999] = 5};
int bump(void) { return small += other; }
int distant(void) { return large[19999]; }
E
echo 'int printf(const char *, ...), bump(void), distant(void); int main(void) { bump(); printf("%d %d", bump(), distant()); }' >main.c
for model in medlow medany; do
  cross -O2 -fno-pie -mcmodel=$model -mexplicit-relocs -mrelax -msmall-data-limit=8 -c count.c main.c
  cross -static main.o count.o -Wl,--relax-gp,--icf=all -o main
  same "$(emulated ./main)" '44 5'
  llvm-objdump --disassemble-symbols=bump main >code.txt
  has code.txt '\(gp\)'
  lacks code.txt lui auipc
done
cross -static main.o count.o -o main
llvm-objdump --disassemble-symbols=bump main >code.txt
has code.txt auipc
