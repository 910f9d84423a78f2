# A delay-loaded DLL is loaded at the first call, which keeps its arguments; one that is missing fails only when called.
source "$ACCEPTANCE/support/pe.bash"
echo 'double mix(int a, double b, int c, double d, int e) { return a + b + c + d + e; } int two(void) { return 2; } int value;' >lib.c
cat >main.c <<'END'
#include "check.h"
double mix(int, double, int, double, int);
__declspec(dllimport) int two(void);
int absent(void);
static LONG CALLBACK missed(EXCEPTION_POINTERS *e) {
  void *frames[16];
  DWORD64 base;
  int main(void), count = CaptureStackBackTrace(0, 16, frames, 0);
  for (int i = 0; i < count; i++) {
    PRUNTIME_FUNCTION entry = RtlLookupFunctionEntry((DWORD64)frames[i], &base, 0);
    if (entry && base + entry->BeginAddress == (DWORD64)main) exit(ok());
  }
  exit(1);
}
int main(void) {
  CHECK(!GetModuleHandleA("lib.dll"));
  CHECK(mix(1, 20, 300, 4000, 50000) == 54321 && two() == 2 && two() == 2 && GetModuleHandleA("lib.dll"));
  AddVectoredExceptionHandler(1, missed);
  return absent();
}
END
msvc_cc lib.c
echo 'int _fltused;' >support.c
msvc_cc support.c
"$LD_MSVC" /dll /noentry lib.obj support.obj /export:mix /export:two,@7,NONAME /export:value /out:lib.dll
import_library gone.lib gone.dll absent
mingw_gcc main.c lib.lib gone.lib -ldelayimp -Wl,--delayload,LIB.dll,--delayload=gone.dll,--gc-sections -o main.exe
prints ok main.exe

echo '__declspec(dllimport) extern int value; int start(void) { return value; } void __delayLoadHelper2(void) {}' >data.c
msvc_cc data.c
refuses "$LD_MSVC" data.obj lib.lib /entry:start /delayload:lib.dll
has err.txt 'lib\.dll' data
