# COFF objects in MinGW's and Microsoft's flavour run when they are lifted, with their directives, COMDATs and exceptions.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/program.bash"
source "$ACCEPTANCE/support/pe.bash"
records_source
throwing_source
cat >main.c <<'END'
#include "check.h"
int records(void), mix(void);
int main(void) { printf("%d %d\n", records(), mix()); }
END
x86_64-w64-mingw32-gcc -c main.c
for compiler in 'x86_64-w64-mingw32-gcc -O2' 'x86_64-w64-mingw32-gcc -O0 -ffunction-sections -fdata-sections' \
  'clang --target=x86_64-w64-mingw32 -O2'; do
  echo "compiler $compiler" >&2
  $compiler -g -w -fcommon -DTHREADS -DHOOKS -c first.c second.c throw.cpp twin.cpp
  lift_all first.o second.o throw.o twin.o
  mingw_gxx -static main.o lifted/*.json -o main.exe
  prints '42 4321' main.exe
done

# GNU ld must take a lowered COMDAT and the compiler's own for one.
"$DOWNHAUL" link lifted/twin.json -t windows-x86_64-gnu -k object -o lowered.o
x86_64-w64-mingw32-g++ -static main.o first.o second.o throw.o lowered.o -o main.exe
prints '42 4321' main.exe
llvm-readobj --sections lowered.o >sections.txt
has sections.txt 'Name: \.rdata\$_ZTV5Fault '

# MinGW's start files serve Microsoft's ABI too, with its exceptions from Wine's runtime.
import_library runtime.lib vcruntime140.dll __CxxFrameHandler3 _CxxThrowException
clang --target=x86_64-pc-windows-msvc -c -x c - -o types.obj <<<'void *table __asm__("??_7type_info@@6B@"); int _fltused;'
for level in 0 2; do
  msvc_cc -O$level -gdwarf -w -fcommon -fms-compatibility-version=19.20 -DTHREADS -DHOOKS first.c second.c throw.cpp twin.cpp
  lift_all first.obj second.obj throw.obj twin.obj
  mingw_gcc main.o lifted/*.json types.obj runtime.lib -o main.exe
  prints '42 4321' main.exe
done

cat >inline.h <<'END'
extern "C" __declspec(dllexport) int counted(void);
inline int once = counted();
inline int &shared() { static int n; return n; }
END
cat >one.cpp <<'END'
#include "inline.h"
#pragma comment(lib, "crt")
#pragma comment(linker, "/alternatename:fallback=counted")
#pragma section(".CRT$XCA", read)
#pragma section(".CRT$XCZ", read)
typedef void (*hook)();
__declspec(allocate(".CRT$XCA")) hook first[] = {0};
__declspec(allocate(".CRT$XCZ")) hook last[] = {0};
int other();
extern "C" {
int _fltused, fallback(void), records(void);
__declspec(dllimport) int printf(const char *, ...);
int counted(void) { return ++shared(); }
int main(void) {
  for (hook *volatile each = first; each != last; each++) if (*each) (*each)();
  int before = other();
  printf("%d %d %d %d\n", records(), once, before, fallback());
  return 0;
}
}
END
printf '#include "inline.h"\nint other() { return once + shared(); }\n' >two.cpp
msvc_runtime
msvc_cc -O2 -g -gcodeview -w -fms-extensions -fcommon -DHOOKS first.c second.c one.cpp two.cpp
lift_all first.obj second.obj one.obj two.obj 2>warnings.txt
same "$(<warnings.txt)" ''
json lifted/one.json '[.exports[].symbol]' '["counted"]'
json lifted/one.json '[.relocations[] | select(.symbol == "printf").kind | test("^got")] | unique' '[true]'
rm main.exe
"$LD_MSVC" lifted/*.json /machine:x64 /subsystem:console /out:main.exe
prints '42 1 2 2' main.exe
same "$(exported main.exe)" counted
refused 2 alternatename -- "$DOWNHAUL" lift one.obj -o no.json --to linux-x86_64

# Nothing here runs Arm code for Windows, so it is compared with what the objects themselves link to.
clang --target=aarch64-pc-windows-msvc -O2 -w -fcommon -DTHREADS -c first.c second.c
clang --target=aarch64-pc-windows-msvc -c -x c - -o index.o <<<'int _tls_index;'
lift_all first.o second.o
arm() { "$DOWNHAUL" link "${@:2}" index.o -t windows-aarch64 -k shared --export records --no-gc-sections -o "$1"; }
arm native.dll first.o second.o
arm lifted.dll lifted/*.json
cmp <(llvm-readobj -x .text native.dll | grep ^0x) <(llvm-readobj -x .text lifted.dll | grep ^0x)
