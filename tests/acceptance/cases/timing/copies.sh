# The copy of a marked object's inline or weak function that is kept stays as compiled. The rest of its object is relaxed.
echo 'extern int table; KIND __attribute__((noinline)) int pick(int n) { return n + table; }' >pick.h
echo '#include "pick.h"
  __asm__(".set __mach_needs_dit, 1"); int secret(int n) { return pick(n); }' >secret.cc
echo '#include "pick.h"
  int secret(int); int main() { return pick(1) + secret(2) + table; }' >main.cc
echo 'int table = 10;' >table.cc
code() { llvm-objdump -d --no-show-raw-insn --disassemble-symbols="$1" main >code.txt; has code.txt "<$1>:"; }

for kind in inline '__attribute__((weak))'; do
  g++ -O1 -fPIC -ffunction-sections -DKIND="$kind" -c secret.cc main.cc table.cc
  g++ -B"$LD_DIR" main.o secret.o table.o -o main
  exits 33 ./main
  code _Z4picki; lacks code.txt '\bleaq'
  code main; has code.txt '\bleaq'
done

clang++ --target=x86_64-apple-macos13 -O1 -DKIND=inline -c secret.cc main.cc table.cc
"$DOWNHAUL" link main.o secret.o table.o -t darwin-x86_64 -k bin -o main
code __Z4picki; lacks code.txt '\bleaq'
code _main; has code.txt '\bleaq'

# RISC-V's calls are not shortened there, and the map tells of the padding that is trimmed.
pick='.section .text.pick, "axG", @progbits, pick, comdat; .weak pick; pick: call _start; nop; .balign 16; ret'
echo "$pick; .text; .globl _start; _start: call pick" >main.s
echo "$pick; .set __mach_needs_dit, 1" >secret.s
riscv64-linux-gnu-gcc -mrelax -c main.s secret.s
"$DOWNHAUL" link main.o secret.o -t linux-riscv64 -k bin -o main --map map.txt
code pick; has code.txt auipc
code _start; lacks code.txt auipc
has map.txt 'main\.o:\(\.text\.pick\+0x10\): R_RISCV_ALIGN'

# On Windows, only unmarked code may be rewritten to load the address of an absent weak symbol.
pick='.section .text, "xr", discard, pick; .globl pick; .weak absent; pick: lea absent(%rip), %rax; ret'
clang --target=x86_64-w64-mingw32 -c -xassembler - -o main.o <<<"$pick"
clang --target=x86_64-w64-mingw32 -c -xassembler - -o secret.o <<<"$pick; .set __mach_needs_dit, 1"
exits 0 "$DOWNHAUL" link main.o -t windows-x86_64 -k shared --export pick -o main.dll
exits 1 "$DOWNHAUL" link main.o secret.o -t windows-x86_64 -k shared --export pick -o main.dll
has err.txt absent 'main\.o'
