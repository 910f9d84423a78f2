# Packed, over-aligned and bit-field types come out bit for bit, by the rules of each target and from each DWARF version.
source "$ACCEPTANCE/support/program.bash"
cat >odd.h <<'E'
struct __attribute__((packed)) tight { char a; int b; short c; long long d; };
#pragma pack(push, 2)
struct paired { char a; int b; char c; };
#pragma pack(pop)
struct partly { char a; int b __attribute__((packed)); int c; };
struct __attribute__((aligned(64))) wide { char a; };
struct spaced { char a; _Alignas(16) char b; struct wide c; };
typedef int lined __attribute__((aligned(16)));
struct holds { char a; lined b; struct tight c; long double d; double _Complex e; _Atomic int f; };
struct bits { char a : 3; short b : 9; int : 0; long long c : 40; _Bool d : 1; unsigned : 13; unsigned e : 20; int : 32; };
struct __attribute__((packed)) dense { char first; unsigned a : 7; unsigned b : 30; unsigned c : 3; };
enum __attribute__((packed)) small { LOW, HIGH = 200 };
enum large { FAR = 0x100000000, BACK = -1 };
typedef struct { enum { OFF, ON } a, b; struct { short x; } c, d; enum small e; enum large f; } twice, *twice_pointer;
union mixed { struct { unsigned a : 4, b : 4; }; char c[3]; };
struct tail { short a; char none[0]; long long rest[]; };
void use(struct tight, struct paired, struct partly, struct spaced *, struct holds *, struct bits, struct dense,
  twice, twice_pointer, union mixed, struct tail *);
E
cat >odd.c <<'E'
#include "odd.h"
void use(struct tight a, struct paired b, struct partly c, struct spaced *d, struct holds *e, struct bits f, struct dense g,
  twice h, twice_pointer i, union mixed j, struct tail *k) {}
E
cat >probe.c <<'E'
#include HEADER
#define PROBE(type, name, ...) type name = {__VA_ARGS__}; int name##_facts[] = {sizeof(type), _Alignof(type)};
PROBE(struct tight, v1, 1, 2, 3, 4)
PROBE(struct paired, v2, 1, 2, 3)
PROBE(struct partly, v3, 1, 2, 3)
PROBE(struct spaced, v4, 1, 2, {3})
PROBE(struct holds, v5, 1, 2, {3, 4, 5, 6}, 7, 8, 9)
PROBE(struct bits, v6, -1, -2, -3, 1, 0xfffff)
PROBE(struct dense, v7, 1, 0x55, 0x2aaaaaaa, 5)
PROBE(twice, v8, ON, OFF, {1}, {2}, HIGH, FAR)
PROBE(union mixed, v9, {1, 2})
PROBE(struct tail, v10, .a = 1)
twice_pointer same_type(void) { v8.c = v8.d; return &v8; }
E

# agrees COMPILER FLAG...: the same variables, compiled with either header, are the same bytes.
agrees() {
  "$@" -w -shared -nostdlib odd.c -o odd.library
  admits odd.library* use
  rm odd.library*
  for header in odd made; do
    c11 "$@" -g0 -Wno-psabi -DHEADER="\"$header.h\"" -c probe.c -o $header.o 2>notes.txt || fail "$(<notes.txt)"
    llvm-objcopy --dump-section .data=$header.data $header.o
  done
  cmp odd.data made.data
}
for version in 2 4 5; do agrees gcc -gdwarf-$version; done
agrees gcc -g -m32
agrees gcc -gdwarf-4 -fdebug-types-section
agrees gcc -g -O2 -flto -ffat-lto-objects
agrees clang -g -gz=zstd -Qunused-arguments
agrees aarch64-linux-gnu-gcc -g
agrees x86_64-w64-mingw32-gcc -g
has made.h '_Static_assert\(sizeof\(struct tight\) == 15' '_Static_assert\(_Alignof\(struct wide\) == 64'
