# Exceptions pass through the frames of an object that ld64 -r has made, and through FDEs alone under -no_compact_unwind.
source "$ACCEPTANCE/support/macho.bash"
cat >a.cpp <<'END'
#include <stdio.h>
struct Guard { ~Guard() { printf("cleanup "); } };
__attribute__((noinline)) void thrower(int n) { NEEDS_DWARF; if (n) throw n; }
void guarded(int n) { NEEDS_DWARF; Guard g; thrower(n); }
END
cat >b.cpp <<'END'
void guarded(int);
extern "C" int catcher(int n) { NEEDS_DWARF; try { guarded(n); } catch (int m) { n += m; } return n; }
END
dwarf='-DNEEDS_DWARF=__asm__ volatile(".cfi_escape 0")'
for t in $ARCHS; do
  target $t
  runtime=$(cxx_runtime)
  compile -DNEEDS_DWARF= a.cpp
  compile "$dwarf" b.cpp
  "$CACHE/apple/bin/arm64-apple-darwin20.0.0-ld" -r -arch "$ARCH" a.o b.o -o joined.o
  dylib liba.dylib joined.o "$runtime" -dead_strip
  prints 'cleanup 42' liba.dylib _catcher 21
  compile "$dwarf" a.cpp
  dylib liba.dylib a.o b.o "$runtime" -no_compact_unwind
  lacks liba.dylib __unwind_info
  prints 'cleanup 42' liba.dylib _catcher 21
done
