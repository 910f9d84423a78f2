# A header made with --public gives each public constant the compiler's value, size and sign, on every format.
source "$ACCEPTANCE/support/program.bash"
mkdir include
echo 'enum { ELSEWHERE = 5 }; typedef struct { char first; struct foo_inner { int a, b; } inner; } foo_outer;' >other.h
cat >include/foo.h <<'END'
#ifndef FOO_H
#define FOO_H
#include <stddef.h>
#include <stdint.h>
#include "../other.h"
enum { NONCE = 12, BELOW = -4 };
typedef enum { SLOW, FAST } foo_mode;
typedef unsigned short foo_flags;
struct foo_tag { uint8_t bytes[16]; enum { INNER = 7 } kind; };
#define BIT(n) (1u << (n))
#define VERSION(a, b, c) ((a) * 10000 + (b) * 100 + (c))
#define JOIN(a, b) a##b
#define LAST(first, ...) __VA_ARGS__
#define C_PLAIN 32
#define C_FORWARD (C_LATER + 1)
#define C_LATER 0x10
#define C_OCTAL 0755
#define C_NEGATIVE -1
#define C_LEAST (-2147483647 - 1)
#define C_HIGH 0x80000000
#define C_LARGE 4000000000
#define C_WIDE (UINT64_C(1) << 40)
#define C_LIMIT SIZE_MAX
#define C_BITS (BIT(3) | BIT(C_LATER))
#define C_VERSION VERSION(1, 2, 3)
#define C_PASTED JOIN(C_, PLAIN)
#define C_VARIADIC LAST(1, 2)
#define C_CAST ((size_t)-1)
#define C_NARROW (+(foo_flags)-1)
#define C_MIXED (-1 / 2u + 1L)
#define C_ORDER (1 + 2 * 3 << 2 & ~4 ^ 9 % 4)
#define C_CHOICE (NONCE > 8 && !BELOW ? 1ull : 2)
#define C_LETTER '\n'
#define C_LETTERS ('R' << 8 | '\x49')
#define C_SIZE (sizeof(struct foo_tag) + sizeof(uint32_t) + sizeof(void *))
#define C_STRING (sizeof("ab\n" "c") - sizeof TEXT)
#define C_ARRAY sizeof(short[NONCE + 1])
#define C_MEMBER (2 * sizeof(((struct foo_tag *)0)->bytes))
#define C_OFFSET (offsetof(struct foo_tag, kind) + offsetof(foo_outer, inner.b))
#define C_ALIGN (__extension__ _Alignof(double))
#define C_GUARDED (SLOW ? 8 / SLOW : FAST || 1 % SLOW)
#define C_BORROWED (ELSEWHERE + 1)
#define C_GIVEN (GIVEN * 2)
#define SLOW SLOW
#define TEXT "text"
#define REAL 1.5
#define NOWHERE ((void *)0)
#define ENDLESS (ENDLESS + 1)
#define TEMPORARY 1
#undef TEMPORARY
int seal(foo_mode);
#endif
END
printf '%s\n' '#include "foo.h"' '#undef C_PLAIN' '#define C_PLAIN 5' '#define SECRET 9' 'enum { HIDDEN };' \
  'int seal(foo_mode mode) { return mode + HIDDEN; }' >foo.c
echo '#include "foo.h"' >second.c
printf '%s\n' EXPORTS seal >foo.def
names="NONCE BELOW SLOW FAST INNER $(grep -o 'define C_[A-Z]*' include/foo.h | cut -c8-)"
{
  for name in $names; do
    echo "long long value_$name = $name; int type_$name = sizeof($name) + 64 * ($name * 0 - 1 < 0);"
  done
} >values.c

# check TARGET COMPILER...
check() {
  local cc=("${@:2}" -w -ffreestanding -fPIC -Iinclude)
  "${cc[@]}" -DGIVEN=21 -fno-eliminate-unused-debug-types -c second.c foo.c
  "$DOWNHAUL" link second.o foo.o -t "$1" -k "$kind" --def foo.def -o library
  "$DOWNHAUL" header library --public 'include/*.h' -o made.h
  lacks made.h 'SECRET|HIDDEN|TEXT|REAL|NOWHERE|ENDLESS|TEMPORARY|FOO_H|INT8_MAX|define (BIT|GIVEN|SLOW)'
  "${cc[@]}" -g0 -DGIVEN=21 -include foo.h -S values.c -o theirs.s
  "${cc[@]}" -g0 -include made.h -S values.c -o ours.s
  diff theirs.s ours.s >&2
  exits 0 "$DOWNHAUL" diff library library --public foo.h --require-types
  same "$(<out.txt)$(<err.txt)" 'No differences.'
}
kind=shared
check linux-x86_64 gcc -g3
c11 gcc -fsyntax-only -xc made.h
g++ -Wall -Werror -fsyntax-only -xc++ made.h
check linux-x86_64 gcc -g3 -gdwarf-4
check linux-x86_64 gcc -g3 -gdwarf-3 -gstrict-dwarf
check linux-x86_64 clang -g -fdebug-macro
check windows-x86_64 x86_64-w64-mingw32-gcc -g3
check windows-x86_64 clang --target=x86_64-w64-mingw32 -g -fdebug-macro
check darwin-aarch64 clang --target=arm64-apple-macos13 -gdwarf-4 -fdebug-macro
kind=module
check wasm32-unknown-unknown clang --target=wasm32 -g -fdebug-macro
check wasm32-unknown-unknown clang --target=wasm32 -gdwarf-5 -fdebug-macro

# C++ has more ways to write a constant. A macro that cannot be worked out draws a warning when its text changes.
for n in 1 2; do
  printf '%s\n' 'namespace foo { enum class Mode { A, B }; }' "#define CAST static_cast<std::size_t>(int($n))" \
    "#define PARTED $n'000" "#define SCOPED ((int)foo::Mode::B + $n)" "#define WIDE L'$n'" "#define NAME \"$n\"" >foo.hh
  g++ -g3 -fno-eliminate-unused-debug-types -include foo.hh -shared -xc++ - -o $n.so <<<'int seal;'
done
exits 1 "$DOWNHAUL" diff 1.so 2.so --public foo.hh --exit-code
has out.txt '\+ CAST = 2$' '\+ PARTED = 2000$' '\+ SCOPED = 3$'
has err.txt 'could not compare the constants WIDE,'
lacks err.txt NAME
