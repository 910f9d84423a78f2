# On Windows, each compiler's stack protector has a guard that differs from run to run, and GCC's thread-locals work in every thread.
source "$ACCEPTANCE/support/startup.bash"
source "$ACCEPTANCE/support/pe.bash"
cat >guarded.c <<'END'
extern unsigned long long GUARD;
int printf(const char *, ...);
__attribute__((noinline)) static int fill(int count) {
  char buffer[16];
  volatile char *volatile p = buffer;
  for (int i = 0; i < count; i++) p[i] = 0;
  return count;
}
int main(int argc, char **argv) {
#ifndef ALONE
  if (argc == 1) printf("guard %x%x\n", (unsigned)(GUARD >> 32), (unsigned)GUARD);
#endif
  return fill(argc == 1 ? 16 : 40) + (GUARD == 0x2b992ddfa232);
}
END
imports x86_64 printf
x86_64-w64-mingw32-gcc -O1 -fstack-protector-all -DGUARD=__stack_chk_guard -c guarded.c -o mingw.o
clang --driver-mode=cl --target=x86_64-pc-windows-msvc /O1 /GS /Zl /DGUARD=__security_cookie /c guarded.c /Fomsvc.obj
msvc_cc -fstack-protector-all -DGUARD=__security_cookie -DALONE guarded.c
quietly mingw.o imports.json -t windows-x86_64-gnu -k bin -o 1.exe
quietly msvc.obj imports.json -t windows-x86_64 -k bin -o 2.exe
quietly guarded.obj -t windows-x86_64 -k bin --linkage static -o 3.exe
same "$(imported 3.exe)" ''

cat >locals.c <<'END'
#include <windows.h>
#include <malloc.h>
#define TEN(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7) f(n##8) f(n##9)
#define DEFINE(n) _Thread_local int v##n = n;
#define USE(n) wrong |= v##n++ != n + round;
TEN(DEFINE, 1) TEN(DEFINE, 2) TEN(DEFINE, 3)
_Thread_local _Alignas(256) char zeros[100000];
static DWORD use(void *unused) {
  int wrong = 0;
  char *volatile p = zeros;
  for (volatile int round = 0; round < 2; round++) { TEN(USE, 1) TEN(USE, 2) TEN(USE, 3) }
  for (int i = 0; i < sizeof zeros; i++) wrong |= p[i]++;
  return wrong || (ULONG_PTR)p % 256;
}
static int large_blocks(void) {
  int count = 0;
  for (_HEAPINFO block = {0}; _heapwalk(&block) == _HEAPOK;) count += block._useflag == _USEDENTRY && block._size >= sizeof zeros;
  return count;
}
int main(void) {
  DWORD status = use(0), before = large_blocks();
  for (int i = 0; i < 4 && !status; i++) {
    HANDLE thread = CreateThread(0, 0, use, 0, 0, 0);
    WaitForSingleObject(thread, INFINITE), GetExitCodeThread(thread, &status);
  }
  return status ? 1 : !before || large_blocks() != before ? 2 : v39 + zeros[7];
}
END
x86_64-w64-mingw32-gcc -O1 -c locals.c
has <(llvm-nm locals.o) 'U __emutls_get_address'
imports x86_64 _heapwalk
kernel32=$(x86_64-w64-mingw32-gcc -print-file-name=libkernel32.a)
quietly locals.o imports.json "$kernel32" -t windows-x86_64-gnu -k bin -o 4.exe
quietly locals.o imports.json "$kernel32" -t windows-x86_64 -k bin -o 5.exe
echo '_Thread_local int n; int main(void) { return n; }' >small.c
x86_64-w64-mingw32-gcc -c small.c
exits 2 "$DOWNHAUL" link small.o -t windows-x86_64 -k bin --linkage static -o small.exe
has err.txt 'thread-locals' 'linkage pie'

well_formed ./?.exe
WINEDLLOVERRIDES=winedbg.exe=d under_wine sh -c 'for n in 1 1 2 2 3 4 5; do wine $n.exe; echo "status $?"; done
  for n in 1 2 3; do wine $n.exe overflow; echo "status $?"; done'
# 9 is the low byte of STATUS_STACK_BUFFER_OVERRUN.
same "$(awk '$1 == "status" { print $2 }' out.txt | xargs)" '16 16 16 16 16 42 42 9 9 9'
same "$(grep guard out.txt | sort -u | wc -l)" 4
