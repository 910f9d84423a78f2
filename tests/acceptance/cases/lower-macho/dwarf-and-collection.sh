# Unused code goes only where the DWARF can follow, so every kept function still has its lines.
source "$ACCEPTANCE/support/macho.bash"
source "$ACCEPTANCE/support/neutral.bash"
echo 'inline int shared(int x) { return x + 1; }' >shared.h
cat >a.cpp <<'END'
#include "shared.h"
__attribute__((visibility("hidden"))) int unused(int x) { return shared(x) * 3; }
extern "C" int first(int x) { return shared(x); }
END
printf '#include "shared.h"\nextern "C" int second(int x) { return shared(x) + 1; }\n' >b.cpp
echo '__attribute__((visibility("hidden"))) int dropped(void) { return 1; }' >c.cpp
for t in $ARCHS; do
  target $t
  compile -O0 -g a.cpp b.cpp c.cpp
  "$DOWNHAUL" link c.o a.o b.o -o lib.dylib -t "darwin-${ARCH/arm64/aarch64}" -k shared
  prints 3 lib.dylib _second 1
  verified lib.dylib
  llvm-nm lib.dylib >nm.txt
  lacks nm.txt dropped
  for place in 'first a.cpp:3' 'second b.cpp:2'; do
    at=$(address lib.dylib "_${place% *}")
    same "$(llvm-symbolizer --obj=lib.dylib --basenames --functions=short --output-style=GNU "$at" | xargs)" "$place"
  done
done
