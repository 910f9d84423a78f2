# From C++ and from Rust, what is C's own is admitted, and whatever C would pass or lay out differently is not.
source "$ACCEPTANCE/support/program.bash"
reasons() { json made.json '[.exports[] | select(.reason) | "\(.name):\(.reason)"] | join(" ")' "$1"; }
cat >lib.cpp <<'E'
namespace one { struct Config { int a; }; }
namespace two { struct Config { double a; static int count; int get() const; }; }
enum class Colour : unsigned char { Red, Green };
struct Base { int a; };
struct Derived : Base { int b; };
struct Owner { int *p; ~Owner() {} };
template <class T> struct Pair { T a, b; };
int mangled(int n) { return n; }
extern "C" {
double both(one::Config a, two::Config b, Pair<short> c, Colour d, bool e, wchar_t f) { return a.a + b.a + c.b + int(d) + e + f; }
int behind(Derived *d, Owner *o) { return d->b; }
int derived(Derived d) { return d.b; }
int owner(Owner o) { return *o.p; }
int reference(int &n) { return n; }
void nothing() {}
}
E
cat >client.c <<'E'
#include "made.h"
int main(void) { nothing(); return both((struct Config){1}, (struct Config_2){2}, (struct Pair_short){0, 3}, Colour_Green, 1, 4); }
E
for compiler in g++ clang++ 'clang++ -fdebug-types-section'; do
  $compiler -g -O1 -fPIC -shared -fvisibility-inlines-hidden lib.cpp -o lib.so
  admits lib.so 'behind both nothing'
  reasons '_Z7mangledi:not_c_name derived:unsupported_type owner:unsupported_type reference:unsupported_type'
  sed -i 's/Pair_short_int/Pair_short/' made.h # GCC's name for it.
  c11 gcc client.c ./lib.so -o client
  exits 12 ./client
done

echo '__attribute__((ms_abi)) int other_way(int n) { return n; } int old(f) float f; { return f; } int empty() { return 1; }' >ways.c
clang -w -g -fPIC -shared ways.c -o ways.so
admits ways.so empty
reasons 'old:no_prototype other_way:unsupported_convention'

cat >tools.rs <<'E'
#![allow(improper_ctypes_definitions)]
use std::ffi::{c_char, c_void};
#[repr(u8)]
pub enum Level { Low, High = 200 }
#[repr(C, packed)]
pub struct Tight { a: u8, b: u32 }
pub struct Private { names: Vec<String>, flag: Option<u8> }
#[no_mangle]
pub static LIMIT: [u16; 2] = [5, 6];
#[no_mangle]
pub extern "C" fn visit(call: Option<extern "C" fn(*mut c_void)>, _: *const c_char, _: Option<&Private>, level: Level, t: Tight) -> u32 {
    call.is_none() as u32 + level as u32 + t.b
}
#[no_mangle]
pub extern "C" fn slice(text: &str) -> usize { text.len() }
#[no_mangle]
pub extern "C" fn tagged(n: Option<u32>) -> u32 { n.unwrap_or(0) }
#[no_mangle]
pub extern "C" fn rust_way(call: fn(u8)) { call(0) }
E
echo '#include "made.h"
int main(void) { return visit(0, "text", 0, Level_High, (struct Tight){1, 20}) + LIMIT[1]; }' >client.c
rustc -g -O -Awarnings --edition 2021 --crate-type cdylib tools.rs
admits libtools.so 'LIMIT visit'
reasons 'rust_way:unsupported_convention slice:unsupported_type tagged:unsupported_type'
c11 gcc client.c ./libtools.so -o client
exits 227 ./client
