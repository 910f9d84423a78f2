# On AArch64 a va_list is a struct, which GCC and Clang describe in different ways.
source "$ACCEPTANCE/support/program.bash"
cat >lib.c <<'E'
#include <stdarg.h>
struct held { va_list rest; };
int print(const char *format, va_list rest) { return 1; }
int built_in(__builtin_va_list rest) { return 2; }
int hold(struct held held) { return 3; }
E
for compiler in aarch64-linux-gnu-gcc 'clang --target=aarch64-linux-gnu'; do
  $compiler -g -fPIC -c lib.c
  "$DOWNHAUL" link lib.o -t linux-aarch64 -k shared -o lib.so
  admits lib.so 'built_in hold print'
  has made.h 'int print\(const char \*format, va_list rest\);'
  has made.h 'int built_in\(va_list rest\);'
  for language in c c++; do $compiler -x $language -Wall -Werror -fsyntax-only -include made.h /dev/null; done
done
