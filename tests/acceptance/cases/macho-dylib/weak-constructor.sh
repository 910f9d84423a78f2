# A constructor that is a weak definition runs from its own image: dyld skips one that lies elsewhere, and all that follow.
source "$ACCEPTANCE/support/macho.bash"
echo 'extern "C" int puts(const char *); __attribute__((constructor)) inline void shared() { puts("shared"); }' >shared.h
cat >lib.cpp <<'END'
#include "shared.h"
__attribute__((constructor)) static void later() { puts("later"); }
void anchor() {}
END
printf '#include "shared.h"\nvoid anchor(); int main() { anchor(); }\n' >main.cpp
for t in $ARCHS; do
  target $t
  compile -O0 lib.cpp main.cpp
  darwin_ld -dylib -install_name @rpath/liba.dylib -o liba.dylib lib.o
  llvm-objdump --macho --dyld-info liba.dylib >fixups.txt
  lacks fixups.txt '__mod_init_func .* bind '
  program main main.o liba.dylib
  prints $'shared\nlater\nshared' main
done

echo 'so does any in a flat namespace, and one in another image is reached through a stub' >&2
echo 'int puts(const char *); __attribute__((constructor)) void first(void) { puts("first"); }' >first.c
printf '.mod_init_func\n.quad _first\n' >again.s
for t in $TARGETS; do
  target $t
  compile -Qunused-arguments first.c again.s
  dylib libfirst.dylib first.o -flat_namespace
  dylib libagain.dylib again.o libfirst.dylib -rpath @loader_path
  prints $'first\nfirst' libagain.dylib
done
