# -init and -fini name the functions that the loader calls first and last.
source "$ACCEPTANCE/support/gnu.bash"
cat >lib.c <<'E'
#include <stdio.h>
__attribute__((visibility("hidden"))) void opening(void) { puts("opening"); }
__attribute__((visibility("hidden"))) void closing(void) { puts("closing"); }
__attribute__((constructor)) static void constructor(void) { puts("constructor"); }
__attribute__((destructor)) static void destructor(void) { puts("destructor"); }
void work(void) { puts("work"); }
E
link -shared -fPIC -ffunction-sections lib.c -Wl,--gc-sections,-init,opening,-fini=closing -o libends.so
link -x c - -x none ./libends.so -o main <<<'void work(void); int main(void) { work(); }'
runs $'opening\nconstructor\nwork\ndestructor\nclosing' ./main
