# Relaxed C++ unwinds through its shortened frames and call-site tables, and a debugger finds its thread-locals' offsets.
source "$ACCEPTANCE/support/cross.bash"
arch=riscv64
cat >main.cc <<'E2'
#include <iostream>
#include <map>
#include <sstream>
thread_local long before = 1, depth = 2;
struct Guard { int n; ~Guard() { std::cout << n; } };
[[gnu::noinline]] void dive(int n) { Guard guard{n}; if (n) dive(n - before); else std::map<int, int>().at(depth); }
int main() {
  try { dive(3); } catch (std::out_of_range &) { std::ostringstream text; text << ' ' << 4.5; std::cout << text.str(); }
}
E2
for cxx in riscv64-linux-gnu-g++ 'clang++ --target=riscv64-linux-gnu -march=rv64gc'; do
  $cxx -O2 -g -mrelax -c main.cc
  for flags in -Wl,--relax -Wl,--no-relax -Wl,--emit-relocs; do
    cross -static main.o -lstdc++ $flags -o main
    exits 0 emulated ./main
    same "$(<out.txt)" '0123 4.5'
  done
  llvm-dwarfdump --verify --debug-line main
  offset=$(llvm-nm main | awk '$3 == "depth" { print $1 }')
  llvm-dwarfdump --name=depth main >depth.txt
  lacks depth.txt 'DW_OP_const8u 0x8[0-9a-f]{2}\b'
  if grep -q DW_AT_location depth.txt; then has depth.txt "DW_OP_const8u $(printf '0x%x' $((16#$offset)))\b"; fi
done
