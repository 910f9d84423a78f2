# A GNU-unique symbol has one instance, even in libraries that are loaded apart from each other.
source "$ACCEPTANCE/support/gnu.bash"
echo 'inline int &count() { static int n; return n; } extern "C" int next() { return ++count(); }' >lib.cc
cat >main.c <<'E'
#include <dlfcn.h>
static int next(const char *name) { return ((int (*)(void))dlsym(dlopen(name, RTLD_NOW | RTLD_LOCAL), "next"))(); }
int main(void) { next("./liba.so"); return next("./libb.so"); }
E
g++ -fPIC -c lib.cc
link -shared lib.o -o liba.so
link -shared lib.o -o libb.so
link main.c -o main
exits 2 ./main
readelf --dyn-syms -W liba.so >symbols.txt
has symbols.txt 'UNIQUE .*_ZZ5countvE1n'
