# A Windows program runs each hook once and in order, however it ends and whoever compiled it, and may import nothing.
source "$ACCEPTANCE/support/startup.bash"
source "$ACCEPTANCE/support/pe.bash"
cat >main.c <<'END'
int putchar(int), atexit(void (*)(void));
void exit(int);
__attribute__((constructor(300))) static void b(void) { putchar('b'); }
__attribute__((constructor)) static void c(void) { putchar('c'); }
__attribute__((constructor(150))) static void a(void) { putchar('a'); }
__attribute__((destructor(150))) static void z(void) { putchar('z'); }
__attribute__((destructor)) static void x(void) { putchar('x'); }
__attribute__((destructor(300))) static void y(void) { putchar('y'); }
static void handler(void) { putchar('h'); }
struct large { char bytes[300000]; } large;
volatile double half = 0.5;
int main(int argc, char **argv, char **environment) {
  struct large copy = large;
  __asm__ volatile("" :: "r"(&copy) : "memory");
  atexit(handler), putchar(environment[0] ? '-' : '?');
  if (argc > 1) exit(6);
  return 10 * half;
}
END
imports x86_64 putchar exit
clang --target=x86_64-pc-windows-msvc -O1 -c main.c -o msvc.o
x86_64-w64-mingw32-gcc -O1 -c main.c -o mingw.o
llvm-ar rc libmain.a msvc.o
quietly msvc.o imports.json -t windows-x86_64 -k bin -o 1.exe
quietly mingw.o imports.json -t windows-x86_64-gnu -k bin -o 2.exe
quietly mingw.o imports.json -t windows-x86_64 -k bin --subsystem windows -o 3.exe
quietly libmain.a imports.json -t windows-x86_64-gnu -k bin -o 4.exe
has <(llvm-readobj --file-headers 3.exe) WINDOWS_GUI
well_formed ./?.exe
under_wine sh -c 'for n in 1 2 3 4; do wine $n.exe; echo " $?"; wine $n.exe exit; echo " $?"; done'
same "$(sort out.txt | uniq -c | xargs)" '4 abc-hxyz 5 4 abc-hxyz 6'

echo 'with no C library, the command line is split as the UCRT splits it' >&2
cat >alone.c <<'END'
static const char *expected[] = {"plain", "two words", "", "a\"b", "back\\", "c\\\\d", "e\"f g", "h\\\"i", "é€😀", 0};
static _Thread_local int status = 30;
__attribute__((constructor)) static void before(void) { status += 10; }
int main(int argc, char **argv, char **environment) {
  for (int i = 0; expected[i]; i++)
    for (int at = 0; at == 0 || expected[i][at - 1]; at++)
      if (expected[i][at] != argv[i + 1][at]) return i + 1;
  return status + argc + !!argv[argc] + !!environment[0];
}
END
cat >launch.c <<'END'
#include "check.h"
int main(void) {
  wchar_t line[] = L"alone.exe  plain\t\"two words\" \"\" a\\\"b \"back\\\\\" c\\\\d \"e\"\"f g\" h\\\\\\\"i é€😀 ";
  STARTUPINFOW start = {sizeof start};
  PROCESS_INFORMATION process;
  DWORD status;
  CHECK(CreateProcessW(0, line, 0, 0, 0, 0, 0, 0, &start, &process));
  CHECK(!WaitForSingleObject(process.hProcess, INFINITE) && GetExitCodeProcess(process.hProcess, &status));
  printf("%lu", status);
}
END
msvc_cc alone.c
quietly alone.obj -t windows-x86_64 -k bin --linkage static -o alone.exe
same "$(imported alone.exe)" ''
x86_64-w64-mingw32-gcc launch.c -o launch.exe
prints 50 launch.exe

echo 'and it has the functions for memory' >&2
cat >memory.c <<'END'
void *memcpy(void *, const void *, unsigned long long), *memmove(void *, const void *, unsigned long long);
void *memset(void *, int, unsigned long long);
int memcmp(const void *, const void *, unsigned long long);
char text[9];
int main(void) {
  if (memcpy(text, "abcdefgh", 8) != text || memmove(text + 1, text, 3) != text + 1 || memset(text + 7, '.', 1) != text + 7) return 1;
  memmove(text + 4, text + 5, 2), memmove(text, text + 1, 0), memset(text, 0, 0);
  return memcmp(text, "aabcfgg.", 9) || memcmp("a", "b", 0) || memcmp("a\1", "a\377", 2) >= 0;
}
END
msvc_cc memory.c
quietly memory.obj -t windows-x86_64 -k bin --linkage static -o memory.exe
same "$(imported memory.exe)" ''
under_wine wine memory.exe
