# An executable exports to its plug-in, under the name that its .def file gives; a failed link leaves neither product.
source "$ACCEPTANCE/support/pe.bash"
cat >main.c <<'END'
#include "check.h"
int service(void) { return 40; }
int main(void) { CHECK(CALL(LoadLibraryA("plugin.dll"), "run") == 42); return ok(); }
END
echo 'int offered(void); __declspec(dllexport) int run(void) { return offered() + 2; }' >plugin.c
printf '\xef\xbb\xbf; The host.\r\nNAME "host-1.2"\r\nSTACKSIZE 0x300000\r\nEXPORTS\r\n\t"offered" = service ; renamed\r\n' >host.def
mingw_gcc main.c host.def -Wl,--out-implib,libhost.a -o host-1.2.exe
mingw_gcc -shared plugin.c libhost.a -o plugin.dll
prints ok host-1.2.exe
llvm-readobj --file-headers host-1.2.exe >headers.txt
has headers.txt 'SizeOfStackReserve: 3145728'

msvc_cc plugin.c
refuses "$LD_MSVC" /dll /noentry plugin.obj /out:bad.dll
exits 3 "$LD_MSVC" /dll /noentry plugin.obj libhost.a /out:bad.dll /implib:nowhere/bad.lib
[[ ! -e bad.dll && ! -e bad.lib ]] || fail 'a failed link left a product'
