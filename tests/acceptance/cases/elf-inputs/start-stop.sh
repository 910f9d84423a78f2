# __start_NAME and __stop_NAME bound a section across objects, each library's own, and are null for an absent one.
source "$ACCEPTANCE/support/gnu.bash"
cat >sum.h <<'E'
extern int __start_items[], __stop_items[], __start_absent[] __attribute__((weak));
static int sum(void) { int n = !!__start_absent; for (int *p = __start_items; p < __stop_items; p++) n += *p; return n; }
E
item() { echo "__attribute__((section(\"items\"), used)) static int item = $1;"; }
item 1 >one.c
{ item 2; echo '#include "sum.h"'; echo 'int theirs(void); int main(void) { return theirs() + 10 * sum(); }'; } >main.c
{ item 4; echo '#include "sum.h"'; echo 'int theirs(void) { return sum(); }'; } >lib.c
link -shared -fPIC lib.c -Wl,--gc-sections,-z,nostart-stop-gc -o libitems.so
link main.c one.c ./libitems.so -Wl,--gc-sections,-z,nostart-stop-gc -o main
exits 34 ./main
