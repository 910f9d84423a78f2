# Imports from the C library are those of the glibc to be served, and what its headers and static parts supply works.
source "$ACCEPTANCE/support/cross.bash"
# imports ARCH NAME...: writes imports.json, which answers those names for the whole link.
imports() {
  jq -n --arg arch "$1" '{schema: "downhaul.object.v1", $arch, symbols: [$ARGS.positional[] | {name: ., kind: "function"}],
    imports: [$ARGS.positional[] | {symbol: ., library: "c"}]}' --args "${@:2}" >imports.json
}
cat >lib.c <<'END'
#define _GNU_SOURCE
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
static void goodbye(void) { puts("goodbye"); }
static void *work(void *n) { return n; }
__attribute__((destructor)) static void usual(void) { printf("usual "); }
__attribute__((destructor(200))) static void last(void) { puts("last"); }
void run(double power) {
  struct stat one, other;
  pthread_t thread;
  void *result;
  if (stat("seven", &one) || fstatat(AT_FDCWD, "link", &other, AT_SYMLINK_NOFOLLOW) || atexit(goodbye)) return;
  if (pthread_atfork(0, 0, goodbye) || pthread_create(&thread, 0, work, (void *)3) || pthread_join(thread, &result)) return;
  printf("%s %ld %ld %ld %d ", realpath("/.", 0), one.st_size, other.st_size, (long)result, (int)exp(power));
}
END
cat >host.c <<'END'
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
  void *library = dlopen("./lib.so", RTLD_NOW);
  if (!library) return puts(dlerror()), 1;
  ((void (*)(double))dlsym(library, "run"))(2);
  dlclose(library);
  puts("closed");
  fflush(stdout);
  // A handler that outlived its library would now crash the child.
  int status, wait(int *);
  return fork() ? wait(&status), status != 0 : 0;
}
END
printf 1234567 >seven
ln -s seven link
names=(stat fstatat atexit pthread_atfork pthread_create pthread_join realpath exp printf puts)
link() { exits 0 "$DOWNHAUL" link lib.o imports.json -o lib.so -t "linux-$arch" -k shared "$@"; }
needs() { { llvm-nm -Du lib.so; llvm-readelf -d lib.so; } >needs.txt; has needs.txt "$@"; }
for arch in aarch64 riscv64 x86_64; do
  "$arch-linux-gnu-gcc" -fPIC -fno-stack-protector -c lib.c
  "$arch-linux-gnu-gcc" host.c -o host
  imports $arch "${names[@]}"
  link
  same "$(<err.txt)" ''
  if [[ $arch == x86_64 ]]; then exits 0 ./host; else exits 0 emulated ./host; fi
  same "$(<out.txt)" $'/ 7 5 3 7 usual goodbye\nlast\nclosed'
done
needs 'realpath@GLIBC_2\.3$' 'exp@GLIBC_2\.2\.5$' 'pthread_create@GLIBC_2\.2\.5$' '__xstat@' 'libpthread\.so\.0' 'libm\.so\.6'

link --libc-version 2.34
needs 'exp@GLIBC_2\.29$' 'pthread_create@GLIBC_2\.34$' ' stat@GLIBC_2\.33$'
lacks needs.txt libpthread
exits 0 ./host

imports x86_64 gettid no_such_function
link
has err.txt 'warning.*gettid.*--libc-version 2\.30' 'warning.*no_such_function'
imports x86_64 mknod
exits 1 "$DOWNHAUL" link lib.o imports.json -o lib.so -t linux-x86_64 -k shared
has err.txt 'mknod.*--libc-version 2\.33'
exits 1 "$DOWNHAUL" link lib.o -o lib.so -t linux-x86_64 -k shared --libc-version newest
link_for_musl=("$DOWNHAUL" link lib.o -o lib.so -t linux-x86_64-musl -k shared --libc-version 2.31)
exits 0 "${link_for_musl[@]}"
has err.txt 'warning.*--libc-version'
