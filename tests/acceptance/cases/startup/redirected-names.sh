# An import reaches the symbol that the C library's headers would have led to, by every road.
source "$ACCEPTANCE/support/startup.bash"
cat >main.c <<'END'
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
int call_sscanf(const char *, const char *, ...), call_strerror_r(int, char *, size_t);
int call_setjmp(jmp_buf) __attribute__((returns_twice));
char *call_basename(char *);
int main(void) {
  float number = 0;
  char text[64], other[64], path[] = "/usr/lib/";
  jmp_buf place;
  sigset_t mask;
  // The older sscanf takes %as for a string to allocate, and the older setjmp saves the signal mask.
  call_sscanf("2.5s", "%as", &number);
  if (!call_setjmp(place)) sigfillset(&mask), sigprocmask(SIG_SETMASK, &mask, 0), longjmp(place, 1);
  sigprocmask(SIG_SETMASK, 0, &mask);
  printf("%g %d %d %s", number, sigismember(&mask, SIGUSR1), call_strerror_r(2, text, 64), call_basename(path));
  // This object was compiled for GNU's function of the same name.
  printf(" %d", !strcmp(text, strerror_r(2, other, 64)));
}
END
gcc -c main.c
calls sscanf strerror_r setjmp basename
imports x86_64 printf sigfillset sigprocmask sigismember longjmp strcmp
quietly calls.json -t linux-x86_64 -k object -o calls.o
quietly calls.json -t linux-x86_64 -k static -o libcalls.a
for input in calls.json calls.o libcalls.a; do
  quietly main.o $input imports.json -t linux-x86_64-gnu -k bin -o main
  same "$(./main)" '2.5 1 0 lib 1'
done
for linker in '' "-B$LD_DIR" "-B$LD_DIR -static"; do
  gcc $linker main.o calls.o -o main
  same "$(./main)" '2.5 1 0 lib 1'
done

echo 'another input gets the same, and a version gets the plain name' >&2
cat >plain.c <<'END'
int sscanf(const char *, const char *, ...), sigsetjmp(void *, int), res_init(void);
int main(void) { float number = 0; long place[64]; return sigsetjmp(place, 0) + res_init() + sscanf("4s", "%as", &number) + number; }
END
for arch in aarch64 riscv64 x86_64; do
  plain_cc $arch-linux-gnu -fPIE plain.c
  imports $arch sscanf sigsetjmp res_init
  quietly plain.o imports.json -t linux-$arch-gnu -k bin -o plain
  exits 5 on_linux $arch ./plain
done
jq '.imports[0].version = "GLIBC_2.2.5"' imports.json >old.json
quietly plain.o old.json -t linux-x86_64-gnu -k bin -o plain
has <(needs plain) '^sscanf@GLIBC_2\.2\.5 '

echo 'on macOS' >&2
cat >mac.c <<'END'
int stat(), realpath(), fwrite(const void *, long, long, void *);
extern void *stderr;
int main(int argc, char **argv) { return argc > 1 ? stat() + realpath() : fwrite("said", 1, 4, stderr); }
END
undefined() { llvm-nm -u "$1" | paste -sd' '; }
for row in 'aarch64 _stat' 'x86_64 _stat$INODE64'; do
  arch=${row% *}
  plain_cc "$arch-apple-macos13.0" mac.c
  imports "$arch" stat realpath fwrite data:stderr
  quietly mac.o imports.json -t "darwin-$arch" -k bin -o mac
  same "$(undefined mac)" "___stderrp _fwrite _realpath\$DARWIN_EXTSN ${row#* }"
  exits 4 macho-run mac
  same "$(<err.txt)" said
done
calls opendir
quietly calls.json -t darwin-x86_64 -k object -o calls.o
has <(llvm-objdump -r calls.o) '_opendir\$INODE64'
