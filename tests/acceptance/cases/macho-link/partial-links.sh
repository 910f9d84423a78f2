# Exceptions pass through the frames of an object that ld64 -r has made, and through FDEs alone under -no_compact_unwind.
source "$ACCEPTANCE/support/macho.bash"
cat >a.cpp <<'END'
#include <stdio.h>
struct Guard { ~Guard() { printf("cleanup "); } };
__attribute__((noinline)) void thrower(int n) { if (n) throw n; }
void guarded(int n) { __asm__ volatile(".cfi_escape 0"); Guard g; thrower(n); }
END
echo 'void guarded(int); extern "C" int catcher(int n) { try { guarded(n); } catch (int m) { n += m; } return n; }' >b.cpp
for t in $ARCHS; do
  target $t
  runtime=$(cxx_runtime)
  compile -femit-dwarf-unwind=always a.cpp b.cpp
  "$CACHE/apple/bin/arm64-apple-darwin20.0.0-ld" -r -arch "$ARCH" a.o b.o -o joined.o
  dylib liba.dylib joined.o "$runtime" -dead_strip
  prints 'cleanup 42' liba.dylib _catcher 21
  dylib liba.dylib a.o b.o "$runtime" -no_compact_unwind
  lacks liba.dylib __unwind_info
  prints 'cleanup 42' liba.dylib _catcher 21
done
