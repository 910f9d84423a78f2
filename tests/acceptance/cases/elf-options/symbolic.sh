# Each of the -Bsymbolic options binds its own class of a library's definitions, and the last one given wins.
source "$ACCEPTANCE/support/gnu.bash"
cat >defs.h <<'E'
int function(void) { return VALUE; }
__attribute__((weak)) int weak_function(void) { return VALUE; }
int data = VALUE;
__attribute__((weak)) int weak_data = VALUE;
E
printf '%s\n' '#include "defs.h"' '#include <stdio.h>' \
  'void show(void) { printf("%c%c%c%c\n", function(), weak_function(), data, weak_data); }' >lib.c
printf '%s\n' '#include "defs.h"' 'void show(void); int main(void) { show(); }' >main.c
gcc -fPIC -DVALUE="'L'" -c lib.c
link -shared lib.o -o libbound.so
link -DVALUE="'p'" main.c ./libbound.so -o main
binds() { link -shared lib.o -Wl,$1 -o libbound.so; runs $2 ./main; }
binds -Bsymbolic LLLL
binds -Bsymbolic-functions LLpp
binds -Bsymbolic-non-weak LpLp
binds -Bsymbolic-non-weak-functions Lppp
binds -Bsymbolic,-Bno-symbolic pppp
