# A packed struct whose members lie where they would anyway gets its alignment if anything shows it, and else a comment.
source "$ACCEPTANCE/support/program.bash"
cat >lib.c <<'E'
struct __attribute__((packed, aligned(2))) stated { int a, b; };
struct __attribute__((packed)) inner { int a, b; };
struct outer { char a; struct inner b; int c; };
struct __attribute__((packed)) placed { long long a; };
struct __attribute__((packed)) either { int a; };
struct holder { char a; struct either b; };
struct __attribute__((packed)) silent { int a, b; };
struct gapped { char a; int b; };
__attribute__((section("odd"), aligned(8))) char first = 1;
__attribute__((section("odd"))) struct placed second = {2};
__attribute__((section("odd"))) char third = 3;
void use(struct stated *a, struct outer *b, struct holder *c, struct silent *d, struct gapped *e) {}
E
cat >probe.c <<'E'
#include "made.h"
#define HAS(type, size, align) _Static_assert(sizeof(struct type) == size && _Alignof(struct type) == align, #type);
HAS(stated, 8, 2) HAS(inner, 8, 1) HAS(outer, 16, 4) HAS(placed, 8, 1) HAS(holder, 5, 1) HAS(gapped, 8, 4)
E
for compiler in 'gcc -fno-toplevel-reorder -malign-data=abi' clang; do
  $compiler -g -fPIC -shared lib.c -o lib.so
  admits lib.so 'first second third use'
  c11 gcc -fsyntax-only probe.c
  has made.h 'Assumed \(alignment.*struct silent ' 'Assumed \(alignment.*struct either '
  lacks made.h 'Assumed \(alignment.*struct (stated|gapped|outer) '
  exits 0 "$DOWNHAUL" header lib.so
  has err.txt 'warning: .*whether struct either is packed'
done
