# --dynamic-list and --export-dynamic-symbol export from a program, and in a library pick what can still be preempted.
source "$ACCEPTANCE/support/gnu.bash"
cat >host.c <<'E'
#include <dlfcn.h>
#include <stdio.h>
void api_one(void) {} void api_two(void) {} void other(void) {}
static int found(const char *name) { return !!dlsym(RTLD_DEFAULT, name); }
int main(void) { printf("%d%d%d\n", found("api_one"), found("api_two"), found("other")); }
E
echo '{ api_*; };' >api.list
link -D_GNU_SOURCE host.c -Wl,--gc-sections,--dynamic-list=api.list -ffunction-sections -o host
runs 110 ./host
link -D_GNU_SOURCE host.c '-Wl,--export-dynamic-symbol=*_two,--export-dynamic-symbol,other' -o host
runs 011 ./host

echo 'int api_one(void) { return 1; } int other(void) { return 1; } int both(void) { return 10 * api_one() + other(); }' >lib.c
echo 'int api_one(void) { return 2; } int other(void) { return 2; } int both(void); int main(void) { return both(); }' >main.c
for options in --dynamic-list=api.list -Bsymbolic,--export-dynamic-symbol=api_one; do
  link -shared -fPIC lib.c -Wl,$options -o liblist.so
  same "$(exports_of liblist.so)" 'api_one both other'
  link main.c ./liblist.so -o main
  exits 21 ./main
done
