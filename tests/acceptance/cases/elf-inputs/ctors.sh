# The older .ctors and .dtors run with the init and fini arrays: backwards, and with their priorities inverted.
source "$ACCEPTANCE/support/gnu.bash"
cat >main.c <<'E'
#include <stdio.h>
#define SAY(name) static void name(void) { printf(#name " "); }
#define IN(place) __attribute__((section(place), used, aligned(8))) static void (*
SAY(early) SAY(a) SAY(b) SAY(y) SAY(z)
__attribute__((constructor(200))) SAY(middle)
IN(".ctors.65434") first[])(void) = {early};
IN(".ctors") starts[])(void) = {b, a};
IN(".dtors") ends[])(void) = {y, z};
int main(void) { printf("main "); }
E
link main.c -Wl,--gc-sections -o main
runs 'early middle a b main y z ' ./main
