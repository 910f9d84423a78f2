# On Windows, ELF code unwinds from a call that never returns, whatever code follows it.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/pe.bash"
cat >stop.c <<'END'
#define F __attribute__((ms_abi, noipa))
F _Noreturn void report(void);
F static _Noreturn void inner(void) { report(); }
F _Noreturn void outer(void) { inner(); }
F int after(int n) { return n + 1; }
END
cat >main.c <<'END'
#include "check.h"
void outer(void);
static void *wanted;
void report(void) {
  void *stack[8];
  int count = RtlCaptureStackBackTrace(0, 8, stack, 0);
  printf("%d\n", count > 4 && stack[4] == wanted);
  exit(0);
}
__attribute__((noipa)) static void start(void) { wanted = __builtin_return_address(0); outer(); puts("back"); }
int main(void) { start(); puts("back"); }
END
for flags in '' '-fPIC -fno-plt'; do
  gcc -Os -g -fno-toplevel-reorder $flags -c stop.c
  lift_all stop.o -- --to windows-x86_64
  same "$(jq -c '[.lines[] | select(.function | endswith(".call")).rows[].line] | sort' lifted/stop.json)" '[3,4]'
  mingw_gcc -O1 main.c lifted/stop.json -o main.exe
  prints 1 main.exe
done
