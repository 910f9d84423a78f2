# Code that reaches an absent weak symbol by its distance finds it null. Where that cannot be made so, the link is refused.
source "$ACCEPTANCE/support/pe.bash"
cat >main.c <<'END'
#include <stdio.h>
extern int count __attribute__((weak));
int hook(void) __attribute__((weak));
int main(void) { return printf("%d %d %d %d\n", &count ? count : -1, hook ? hook() : -1, (int)(size_t)&count, (int)(size_t)hook) < 0; }
END
mingw_gcc -O1 -mcmodel=small main.c -o main.exe
prints '-1 -1 0 0' main.exe

# link ARCH SOURCE
link() {
  clang --target="$1-w64-mingw32" -c -x assembler - -o weak.o <<<".weak absent; .globl mainCRTStartup; mainCRTStartup: $2"
  "$DOWNHAUL" link weak.o -t "windows-$1" -k bin --no-gc-sections -o weak.image
}
link aarch64 'adrp x3, absent; add x3, x3, :lo12:absent; bl absent'
llvm-objdump -d weak.image >code.txt
has code.txt 'mov\s+x3, #0' 'add\s+x3, x3, #0'
refuses link x86_64 'ret; .data; .long absent - .'
has err.txt 'weak\.o' 'absent is a constant or an absent weak symbol'
refuses link x86_64 'lea absent(%rip), %rax; .set __mach_needs_dit, 1'
has err.txt 'absent is a constant or an absent weak symbol'
