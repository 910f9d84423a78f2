# At each stop, gdb shows the same frames, values and types in lifted C, C++ and Rust as in the native object, whatever its DWARF.
cat >c.c <<'END'
#include <stdarg.h>
void stop(long);
typedef int lanes __attribute__((vector_size(16)));
struct pair { long a, b; };
struct packet { unsigned kind : 3; int delta : 9; _Atomic int uses; enum { LOW = -1, HIGH = 7 } level; short grid[2][3]; int tail[]; };
struct packet shown = {5, -3, 2, LOW, {{1, 2, 3}, {4, 5, 6}}};
_Thread_local int depth = 6;
static const double ratio = 2.5;
static inline int peek(const int *restrict at, const char *name) { static int peeks = 3; stop(peeks++); return *at + name[1]; }
__attribute__((noinline)) static int dead(int gone, int unused, struct pair pair) { stop(gone); stop(pair.a); return pair.b; }
__attribute__((noinline)) int sized(int n, ...) { int row[n]; for (int i = 0; i < n; i++) { row[i] = i; } stop((long)row & 0); return row[1]; }
__attribute__((cold, noinline)) void rare(void) { stop(0); }
int run(int n) {
  lanes four = {n, 2, 3, 4};
  int next = n + 1, seven = 7;
  float half = n / ratio;
  if (n == 3) { rare(); stop(next); }
  for (int i = 0; i < 2; i++) depth += peek(&seven, "text") + half;
  return dead(41, n, (struct pair){n, 9}) + sized(n) + four[0];
}
END
cat >cc.cc <<'END'
extern "C" void stop(long);
namespace geo { inline namespace v1 {
enum class Side : char { Left, Right };
struct Base { int id = 1; virtual int area() const { return id; } };
template <class T, int N> class Box : public virtual Base {
  T sides[N] = {};
 public:
  struct Corner { Side side; } corner{Side::Right};
  static constexpr int count = N;
  static int made;
  Box(T &&first) { sides[0] = first; made++; }
  __attribute__((noinline)) int area() const override { stop(id); return sides[0]; }
};
template <class T, int N> int Box<T, N>::made = 4;
template <class... Ts> int total(Ts... parts) { stop(0); return (parts + ...); }
} }
using namespace geo;
int Base::*field = &Base::id;
decltype(nullptr) nothing;
Box<short, 2> *shown;
extern "C" int run(int n) {
  Box<short, 2> box(n);
  const Base &base = *(shown = &box);
  auto twice = [&](int by) { stop(by); return base.area() * by; };
  return twice(2) + total(n, 2L);
}
END
cat >rs.rs <<'END'
#![no_std]
extern "C" { fn stop(n: i64); }
pub enum Shape { Dot, Circle(u32), Square { side: u16, turned: bool } }
#[derive(Clone, Copy)] pub enum Side { Left = -1, Right = 1 }
impl Side { fn sign(self) -> i64 { unsafe { stop(0) }; self as i64 } }
impl Shape { fn size<T>(&self, with: T) -> u32 { unsafe { stop(1) }; if let Shape::Circle(r) = self { *r } else { 0 } } }
#[no_mangle] pub static shown: (Shape, Option<&u8>, Option<char>, &str) = (Shape::Square { side: 3, turned: true }, None, Some('x'), "hi");
#[no_mangle] pub extern "C" fn run(n: u32) -> u32 {
    let (shape, items, wide, unit) = (Shape::Circle(n), &[1u16, 2, 3][..], Some(5u128), ());
    // gdb 13 fails on an enum that is in pieces.
    core::hint::black_box((&shape, &wide));
    unsafe { stop(Side::Left.sign()) };
    shape.size("text")
}
END
echo 'int run(int); void stop(long n) { __asm__ volatile(""); } int main(void) { run(3); }' >main.c
cat >commands.gdb <<'END'
set print frame-arguments all
break stop
commands
  backtrace full
  frame function main
  down-silently
  print shown
  continue
end
run
END
# session INPUT: what gdb shows, less addresses, folders, locals that have no value, and the order of the rest.
session() {
  "$DOWNHAUL" link "$1" -o librun.so -t linux-x86_64 -k shared --tls any
  [[ -e main ]] || gcc main.c librun.so -Wl,--no-as-needed -lstdc++ -Wl,-rpath,"$PWD",--allow-shlib-undefined -rdynamic -o main
  gdb -nx -batch -x commands.gdb ./main 2>&1 | sed -E 's/0x[0-9a-f]+( <[^>]*>+)?/ADDRESS/g; s/process [0-9]+//; s|/[^ ]*/||' |
    sed -E '/^ +\w+ = <optimized out>$/d; /^#/s/[(),] ?/\n/g' | sort | uniq -c
}
while read -r source compiler; do
  echo "$source $compiler" >&2
  read -ra compiler <<<"$compiler"
  if [[ $source == *.rs ]]; then compiler+=(--crate-type lib --emit obj -C panic=abort -A warnings); else compiler+=(-fPIC -c); fi
  "${compiler[@]}" -g "$source" -o run.o
  "$DOWNHAUL" lift run.o -o run.json
  session run.o >native.txt
  session run.json >lifted.txt
  has native.txt ' n=3$' ' [$]1 = '
  diff native.txt lifted.txt
done <<'END'
c.c gcc -O0 -gdwarf-2 -gstrict-dwarf
c.c gcc -O2 -gdwarf-4 -gz
c.c gcc -O2
c.c clang -O2 -gdwarf-3
c.c clang -O2 -ffunction-sections
cc.cc g++ -O0 -gdwarf-4 -fdebug-types-section
cc.cc g++ -O2
cc.cc clang++ -O0 -std=c++17
cc.cc clang++ -O2 -std=c++17 -fdebug-types-section
rs.rs rustc -C opt-level=0
rs.rs rustc -C opt-level=2 -C dwarf-version=5
END
