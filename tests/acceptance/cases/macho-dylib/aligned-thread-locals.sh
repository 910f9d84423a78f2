# A thread-local that needs more alignment than dyld's 16 bytes has it in every thread, with its first value.
source "$ACCEPTANCE/support/macho.bash"
cat >lib.c <<'END'
_Thread_local char small = 1;
_Alignas(64) _Thread_local struct { const char *text; int numbers[30]; } line = {"slid", {[29] = 7}};
static _Alignas(1024) _Thread_local long zeros[3];
__attribute__((weak)) _Thread_local int twice = 2, modest = 3;
void *zeros_address(void) { return zeros; }
int sum(int a, int b, int c, int d) { return line.numbers[29]++ + zeros[2]++ + a + 2 * b + 3 * c + 4 * d; }
END
echo '__attribute__((weak)) _Alignas(256) _Thread_local int twice = 2;' >twice.c
echo '__attribute__((weak)) _Alignas(16) _Thread_local int modest = 3;' >modest.c
cat >main.c <<'END'
#include <pthread.h>
#include <stdio.h>
extern _Thread_local struct { const char *text; } line;
extern _Thread_local int twice, modest;
void *zeros_address(void);
int sum(int, int, int, int);
static long past(void *volatile address, long align) { return (long)address % align; }
void *report(void *unused) {
  int total = sum(1, 1, 1, 1);
  long off = past(&line, 64) + past(zeros_address(), 1024) + past(&twice, 256) + past(&modest, 16);
  printf("%ld %d %s %d;", off, total, line.text++, twice + modest);
  return 0;
}
int main(void) {
  pthread_t thread;
  report(0);
  pthread_create(&thread, 0, report, 0);
  pthread_join(thread, 0);
  report(0);
}
END
for t in $TARGETS; do
  target $t
  compile ./*.c
  for strip in -dynamic -dead_strip; do
    dylib liba.dylib lib.o twice.o modest.o $strip
    apple_program main main.o liba.dylib
    prints '0 17 slid 5;0 17 slid 5;0 19 lid 5;' main
  done
done
