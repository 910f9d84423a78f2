# A bundle takes symbols from its -bundle_loader, or leaves them to dyld with -undefined dynamic_lookup or -U.
source "$ACCEPTANCE/support/macho.bash"
echo 'extern int host_value; int host(void); int plugin(void) { return host() + host_value; }' >plugin.c
cat >main.c <<'END'
#include <dlfcn.h>
int host_value = 2;
int host(void) { return 40; }
int main(void) { return ((int (*)(void))dlsym(dlopen("@rpath/plugin.so", RTLD_NOW), "plugin"))(); }
END
for t in $TARGETS; do
  target $t
  compile plugin.c main.c
  program main main.o -dead_strip -export_dynamic
  for how in '-bundle_loader main' '-undefined dynamic_lookup' '-U _host -U _host_value' '-flat_namespace -undefined suppress'; do
    darwin_ld -bundle plugin.o $how -o plugin.so
    exits 42 macho-run main
  done
  exits 1 darwin_ld -bundle plugin.o -U _host -o plugin.so
  has err.txt 'undefined symbol: _host_value'
done

# Only the older fix-ups let a function be missing until it is called.
echo 'int missing(void); int maybe(int call) { return call ? missing() : 7; }' >lazy.c
for t in $ARCHS; do
  target $t
  compile lazy.c
  dylib liblazy.dylib lazy.o -undefined dynamic_lookup
  llvm-objdump --macho --lazy-bind liblazy.dylib >lazy.txt
  has lazy.txt 'flat-namespace +_missing'
done
