# An export table that dlltool wrote into an object becomes the DLL's export table.
source "$ACCEPTANCE/support/pe.bash"
echo 'int answer(void) { return 42; } int inner(void) { return 0; }' >lib.c
printf 'LIBRARY lib.dll\nEXPORTS\nanswer @7\ninner @8 NONAME\nnap=kernel32.Sleep\n' >lib.def
x86_64-w64-mingw32-dlltool -d lib.def -e exports.o
mingw_gcc -shared lib.c exports.o -o lib.dll -Wl,--out-implib,lib.a
same "$(exported lib.dll)" 'answer nap'
cat >main.c <<'E'
#include "check.h"
int inner(void);
int main(void) {
  HMODULE dll = LoadLibraryA("lib.dll");
  CHECK(CALL(dll, ORDINAL(7)) == 42 && inner() == 0 && GetProcAddress(dll, "nap"));
  return ok();
}
E
mingw_gcc main.c lib.a -o main.exe
prints ok main.exe
