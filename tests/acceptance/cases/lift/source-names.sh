# Tools name the same files, functions and locals in a lifted object: whole paths, C++'s functions, and the locals of blocks with no code.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/exports.bash"
cat >a.cpp <<'END'
static inline int half(int n, int is_odd) {
  if (is_odd) { int rounded = n + 1; return rounded / 2; }
  return n / 2;
}
volatile int seed;
int run(int n) { seed++; return half(n, 0); }
int walk(int n) { seed--; return half(n, 1); }
namespace geo { int area(int n) { seed++; return n * n; } }
int twice(int n) { seed--; return 2 * geo::area(n); }
END
for compiler in gcc 'clang -fdebug-compilation-dir=/elsewhere'; do
  $compiler -O2 -g -fPIC -fno-semantic-interposition -c "$PWD/a.cpp"
  lift_all a.o
  same "$(jq '[.symbols[] | select(.name == "_Z3runi").debug | .. | select(. == "rounded")] | length' lifted/a.json)" 1
  library_for elf native.so a.o
  library_for elf lifted.so lifted/a.json
  same_lines native.so lifted.so a.o
done
same "$(jq -r '.units[0].whole_paths[]' lifted/a.json)" "$PWD/a.cpp"
timeout 60 gdb -nx -batch -ex 'ptype geo::area' -ex 'info line geo::area' lifted.so >gdb.txt
has gdb.txt '^type = int \(int\)$' '^Line 8 of'
timeout 60 lldb -b -o 'image lookup -n geo::area' lifted.so >lldb.txt
has lldb.txt 'geo::area\(int\).* at a\.cpp:8'
