# A function of another convention is excluded, though GCC and rustc do not state it; where nothing shows it, `header` says so.
source "$ACCEPTANCE/support/program.bash"
excluded() { json made.json '[.exports[] | select(.reason == "unsupported_convention") | .name] | join(" ")' "$1"; }
cat >ways.c <<'E'
struct big { long long a, b, c; };
struct mixed { float a; int b; double c; };
volatile long long sink;
#define WAYS(way, prefix) \
  way int prefix##add(int a, int b) { return a + 3 * b; } \
  way int prefix##bytes(char a, short b) { return a - b; } \
  way void prefix##many(int a, int b, int c, int d, int e, int f, int g) { sink = a + 2 * b + 3 * c + d * e - f * g; } \
  way double prefix##floats(double a, int *b) { return a * *b; } \
  way struct big prefix##make(int a) { return (struct big){a}; } \
  way double prefix##take(struct big a, struct mixed b, int c) { return a.b + b.c + c; }
WAYS(, c_)
WAYS(__attribute__((OTHER)), other_)
E
names() { echo $1_{add,bytes,floats,make,many,take}; }
for flags in -O0 '-O0 -fstack-protector-all -fcf-protection' '-O0 -gdwarf-4' -Og -O2 '-O2 -flto'; do
  for row in 'gcc ms_abi' 'x86_64-w64-mingw32-gcc sysv_abi'; do
    ${row% *} -g $flags -DOTHER=${row#* } -fPIC -shared ways.c -o ways.dll
    admits ways.dll "$(names c) sink"
    excluded "$(names other)"
    lacks made.h 'Assumed \(calling'
  done
done

# It is a change, too.
gcc -g -DOTHER=sysv_abi -fPIC -shared ways.c -o old.so
gcc -g -DOTHER=ms_abi -fPIC -shared ways.c -o new.so
exits 1 "$DOWNHAUL" diff old.so new.so --exit-code --json
delta exports "$(names '~other')"

gcc -g -fPIC -shared -xc - -o calls.so <<<'int call(int (*back)(int)) { return back(1); }'
admits calls.so call
has made.h 'Assumed \(calling convention\): each pointer to a function'

cat >ways.rs <<'E'
#[repr(C)]
pub struct Pair { a: i32, b: i32 }
#[repr(C)]
pub struct Big { a: u64, b: u64, c: u64 }
#[no_mangle]
pub extern "C" fn c_add(a: i32, b: bool) -> i32 { a ^ b as i32 }
#[no_mangle]
pub extern "C" fn c_big(big: Big, n: u64) -> u64 { big.b ^ n }
#[no_mangle]
pub extern "C" fn c_pair(n: i32) -> Pair { Pair { a: n, b: 1 } }
#[no_mangle]
pub extern "win64" fn other_add(a: i32, b: i32) -> i32 { a & b }
#[no_mangle]
pub fn rust_big(big: Big, n: u64) -> u64 { big.c | n }
#[no_mangle]
pub fn rust_pair(pair: Pair) -> i32 { pair.a | pair.b }
E
for level in 0 2; do
  rustc -g -Copt-level=$level --edition 2021 --crate-type cdylib ways.rs
  admits libways.so 'c_add c_big c_pair'
  excluded 'other_add rust_big rust_pair'
  exits 0 "$DOWNHAUL" header libways.so
  has err.txt 'warning: .*calling convention of c_pair;'
  has out.txt 'Assumed \(calling convention\): c_pair '
done
