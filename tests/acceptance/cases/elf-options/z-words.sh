# The -z words reach the loader: its flags, the stack, the page size and the separation of code.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int calls; int count(void) { return ++calls; }' >lib.c
cat >main.c <<'E'
#include <dlfcn.h>
int main(void) {
  int last = 0;
  for (int i = 0; i < 2; i++) {
    void *library = dlopen("./libz.so", RTLD_NOW);
    if (!library) return 9;
    last = ((int (*)(void))dlsym(library, "count"))();
    dlclose(library);
  }
  return last;
}
E
gcc -fPIC -c lib.c
link main.c -o main
with() {
  link -shared lib.o "${@/#/-Wl,-z,}" -o libz.so
  readelf -dlnW libz.so >library.txt
}
with nodelete; exits 2 ./main
with nodlopen; exits 9 ./main
with origin initfirst interpose nodefaultlib global now
has library.txt 'Flags:.* ORIGIN' 'Flags:.* INITFIRST' 'Flags:.* INTERPOSE' 'Flags:.* NODEFLIB' 'Flags:.* GLOBAL' 'Flags:.* NOW'
with now lazy norelro execstack
has library.txt 'GNU_STACK.* RWE'
lacks library.txt NOW GNU_RELRO
with stack-size=0x200000 noexecstack max-page-size=0x10000 common-page-size=0x1000 combreloc text
has library.txt 'GNU_STACK.* 0x200000 RW ' 'LOAD.* 0x10000$'
exits 1 ./main
with separate-code; exits 1 ./main
has library.txt 'LOAD +0x[0-9a-f]*000 .* R E '
with noseparate-code; exits 1 ./main
with shstk
has library.txt 'feature:.*SHSTK'
