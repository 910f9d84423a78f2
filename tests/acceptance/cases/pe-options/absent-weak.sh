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
refuses link x86_64 'leal absent(%rip), %eax'
has err.txt 'absent is a constant or an absent weak symbol'
refuses link x86_64 'ret; .data; .rva absent'
has err.txt 'absent is a constant or an absent weak symbol'

# A constant that is not 0 is really there, so a call or a load that cannot reach it is refused.
clang --target=x86_64-w64-mingw32 -c -x assembler - -o port.o <<<'.globl port; .set port, 0x1000'
for use in 'call port' 'mov port(%rip), %eax'; do
  clang --target=x86_64-w64-mingw32 -c -x assembler - -o user.o <<<".globl mainCRTStartup; mainCRTStartup: $use"
  refuses "$LD_GNU" -m i386pep user.o port.o -o port.image
  has err.txt 'port is a constant'
done

# One object's weak reference does not make another's plain one null, nor hide a definition later in its archive.
echo 'int hook(void); int plain(void) { return hook() + 1; }' >plain.c
echo 'int hook(void) { return 7; }' >hook.c
refuses mingw_gcc -mcmodel=small main.c plain.c -o mixed.exe
has err.txt 'undefined symbol: hook' 'in plain'
echo 'int hook(void) __attribute__((weak)); int probe(void) { return hook != 0; }' >probe.c
x86_64-w64-mingw32-gcc -c probe.c hook.c
"$DOWNHAUL" link probe.o hook.o -t windows-x86_64 -k static -o hook.a
mingw_gcc -mcmodel=small main.c plain.c hook.a -o mixed.exe
under_wine wine mixed.exe
has out.txt '^-1 7 '
