# Under -O2, a string that ends another is stored inside it, in narrow and wide strings, and alignment is kept.
cat >long.c <<'E'
const char *whole(void) { return "the quick brown fox"; }
const int *wide_whole(void) { return L"lazy dog"; }
E
cat >main.c <<'E'
#include <stdio.h>
const char *whole(void);
const int *wide_whole(void);
extern const char aligned_tail[];
int main(void) {
  const char *volatile tail = "brown fox", *volatile inside = "brown fox" + 6, *volatile middle = "quick";
  const int *volatile wide = L"dog";
  volatile long address = (long)aligned_tail;
  printf("%s,%s,%s,%s,%ls,%s ", whole(), tail, inside, middle, wide, aligned_tail);
  printf("%d %d %ld", tail == whole() + 10, wide == wide_whole() + 5, address % 8);
}
E
printf '%s\n' '.section .rodata.str1.8, "aMS", @progbits, 1' '.balign 8' '.asciz "an aligned string"' '.balign 8' '.globl aligned_tail' \
  'aligned_tail: .asciz "string"' | as -o aligned.o --noexecstack
clang -O1 -fPIE -c long.c main.c
gcc -B"$LD_DIR" -Wl,-O2 main.o long.o aligned.o -o main
same "$(./main)" 'the quick brown fox,brown fox,fox,quick,dog,string 1 1 0'
gcc -B"$LD_DIR" -Wl,-O1 main.o long.o aligned.o -o main
same "$(./main)" 'the quick brown fox,brown fox,fox,quick,dog,string 0 0 0'

source "$ACCEPTANCE/support/wasm.bash"
echo 'const char *whole(void); const char *tail(void) { return "brown fox"; } int distance(void) { return tail() - whole(); }' >tail.c
bare_cc -O1 long.c tail.c
"$LD_WASM" -O2 --no-entry --export=distance --export=tail tail.o long.o -o tails.wasm
in_node <<<"const m = load('tails.wasm'); eq([m.distance(), text(m.memory, m.tail())], [10, 'brown fox']);"
