# A dropped function that is longer than the distance from 0 to the code takes no address from live code, in any reader.
{
  echo 'volatile int sink;'
  echo 'static inline __attribute__((always_inline)) void step(int n) { if (__builtin_expect(sink == n, 0)) sink = 1, sink = n; sink += n; }'
  printf '%s\n' '__attribute__((noinline)) int first(int x) {' 'step(x);' 'return sink; }' 'void unused(void) {'
  seq -f 'step(%g);' 200
  printf '%s\n' '}' '__attribute__((noinline)) int last(int x) {' 'step(x);' 'return first(x) + sink; }'
  echo 'void _start(void) { for (;;) last(sink); }'
} >code.c
# answers IMAGE BASE: prints what each reader says of the live code, which starts at that address.
answers() {
  local addresses reader
  addresses=$(for offset in $(seq 0 4 120); do printf '0x%x ' $(($2 + offset)); done)
  for reader in addr2line eu-addr2line llvm-addr2line; do $reader -f -i -s -e "$1" $addresses || true; done
  printf 'info line *%s\n' $addresses >gdb.commands
  gdb-multiarch -nx -batch -x gdb.commands "$1" 2>&1 | grep -o '^Line [0-9]* of "[^"]*"'
}
for cc in gcc clang 'clang -fdebug-ranges-base-address' riscv64-linux-gnu-gcc 'clang --target=riscv32'; do for version in 4 5; do
  echo "$cc, DWARF $version"
  $cc -O2 -gdwarf-$version -fno-pie -ffunction-sections -c code.c
  "$LD_GNU" code.o --gc-sections -Ttext=0x100100 -o far
  "$LD_GNU" code.o --gc-sections -Ttext=0x100 -o near
  answers far 0x100100 >far.txt
  answers near 0x100 >near.txt
  has near.txt '^first$' 'code\.c:4' '^Line 2 of'
  diff far.txt near.txt
  llvm-dwarfdump --verify near >verify.txt || { tail -n 20 verify.txt; fail 'bad DWARF'; }
done; done

# So too for the copy of an inline function that a relocatable link has dropped.
{ echo 'extern volatile int sink; inline void shared() {'; seq -f 'sink = %g;' 200; echo '}'; } >shared.h
echo '#include "shared.h"
void one() { shared(); }' >one.cc
echo '#include "shared.h"
volatile int sink; extern "C" void _start() { shared(); }' >two.cc
g++ -g -c one.cc two.cc
"$LD_GNU" -r one.o two.o -o both.o
"$LD_GNU" both.o -Ttext=0x100 -o near
start=0x$(nm near | awk '$3 == "_start" { print $1 }')
for reader in addr2line eu-addr2line llvm-addr2line; do has <($reader -s -e near "$start") '^two\.cc:2'; done
