# Pointers with tags, large addends or no alignment are still set right, and data in code is listed.
source "$ACCEPTANCE/support/macho.bash"
echo 'char table[16] = "abcdefgh";' >lib.c
cat >main.c <<'END'
#include <stdio.h>
extern char table[];
static char own[] = "own";
char *volatile tagged = own + (0x80ul << 56), *volatile distant = table + (1l << 40);
#ifdef PACKED
volatile struct __attribute__((packed)) { char first; char *second; } odd = {1, table + 2};
#else
volatile struct { char first; char *second; } odd = {1, table + 2};
#endif
int main(void) { printf("%lx %s %s\n", tagged - own, distant - (1l << 40), odd.second); }
END
printf '.p2align 2\n_code: nop\n.p2align 2\n.data_region jt32\n.long 1\n.end_data_region\n' >code.s
for t in $TARGETS; do
  target $t
  compile lib.c code.s
  dylib liba.dylib lib.o
  for flag in -UPACKED -DPACKED; do
    compile -w $flag main.c
    program main main.o code.o liba.dylib
    prints '8000000000000000 abcdefgh cdefgh' main
  done
  llvm-objdump --macho --data-in-code main >data.txt
  has data.txt "^0x0*$(printf %x $(($(address main _code) + 4 - (1 << 32)))) +4 JUMP_TABLE32"
done
