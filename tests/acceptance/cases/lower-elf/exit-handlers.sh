# A library from `downhaul link` runs its atexit handlers and C++ destructors when it is unloaded.
cat >wipe.c <<'END'
#include <stdio.h>
#include <stdlib.h>
static void wipe(void) { puts("wiped"); }
int init(void) { return atexit(wipe); }
END
cat >key.cc <<'END'
#include <stdio.h>
static struct Key { ~Key() { puts("wiped"); } } key;
extern "C" int init(void) { return 0; }
END
cat >host.c <<'END'
#include <dlfcn.h>
int main(int argc, char **argv) {
  void *library = dlopen(argv[1], RTLD_NOW);
  return ((int (*)(void))dlsym(library, "init"))() || dlclose(library);
}
END
gcc host.c -o host
gcc -fPIC -c wipe.c key.cc
for name in wipe key; do
  "$DOWNHAUL" link $name.o -o lib$name.so -t linux-x86_64 --env gnu -k shared -L "$(dirname "$(gcc -print-file-name=libc.so)")" -lc
  exits 0 ./host ./lib$name.so
  has out.txt '^wiped$'
done

echo 'with no C library on disk, and in the dialect with no start files' >&2
gcc -fPIC -fcf-protection -c wipe.c
"$DOWNHAUL" link wipe.o -o libbare.so -t linux-x86_64 -k shared
gcc -B"$LD_DIR" -shared -nostartfiles wipe.o -o libdialect.so
for name in bare dialect; do
  exits 0 ./host ./lib$name.so
  has out.txt '^wiped$'
done
readelf -n libbare.so >notes.txt
has notes.txt 'IBT, SHSTK'
