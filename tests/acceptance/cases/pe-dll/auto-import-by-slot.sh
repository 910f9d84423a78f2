# With --disable-runtime-pseudo-reloc, a DLL's variable is still imported where a slot alone will do.
source "$ACCEPTANCE/support/pe.bash"
echo '__declspec(dllexport) int level = 42;' >host.c
echo 'extern int level; __declspec(dllexport) int read_level(void) { return level; }' >plugin.c
cat >main.c <<'E'
#include "check.h"
int main(void) { CHECK(CALL(LoadLibraryA("plugin.dll"), "read_level") == 42); return ok(); }
E
mingw_gcc -shared host.c -o host.dll -Wl,--out-implib,libhost.a
mingw_clang -shared plugin.c libhost.a -Wl,--disable-runtime-pseudo-reloc -o plugin.dll
mingw_gcc main.c -o main.exe
prints ok main.exe

echo 'extern int level; __declspec(dllexport) int *address = &level;' >pointer.c
refuses mingw_clang -shared pointer.c libhost.a -Wl,--disable-runtime-pseudo-reloc -o pointer.dll
has err.txt level dllimport

# A weak reference finds the variable of a DLL that is in the link.
echo 'extern int level __attribute__((weak)); __declspec(dllexport) int read_level(void) { return &level ? level : 0; }' >weak.c
mingw_clang -shared weak.c host.dll -o plugin.dll
prints ok main.exe
