# With each C library or none, and in each linkage, a program is relocated, runs its ifuncs, and runs each hook once, in order.
source "$ACCEPTANCE/support/startup.bash"
cat >main.c <<'END'
void exit(int);
int atexit(void (*)(void));
static char trail[32], *volatile end = trail;
static void note(char c) { *end++ = c; }
static void finish(void) {
  register long a __asm__(A0) = 1, b __asm__(A1) = (long)trail, c __asm__(A2) = end - trail, call __asm__(NUMBER) = WRITE;
  __asm__ volatile(SYSCALL : "+r"(a), "+r"(call) : "r"(b), "r"(c) : CLOBBERS);
}
_Thread_local const char *volatile word = "t";
_Thread_local _Alignas(8192) volatile char aligned[9 << 20];
static void early(int argc, char **argv) { note(argv[1][0]); }
#if !MUSL
__attribute__((section(".preinit_array"), used)) static void *preinitialiser = early;
#endif
__attribute__((constructor(300))) static void b(void) { note('b'); }
__attribute__((constructor)) static void c(void) { note('c'); }
__attribute__((constructor(200))) static void a(void) { note('a'); }
__attribute__((destructor(200))) static void z(void) { note('z'), finish(); }
__attribute__((destructor)) static void x(void) { note('x'); }
__attribute__((destructor(300))) static void y(void) { note('y'); }
static void first(void) { note('1'); }
static void second(void) { note('2'); }
static char plain(void) { return 'i'; }
#if IFUNC
// A static glibc runs resolvers before it has a canary.
__attribute__((no_stack_protector)) static void *choose(void) { static void *volatile choice = plain; return choice; }
char chosen(void) __attribute__((ifunc("choose")));
#else
#define chosen plain
#endif
char (*volatile pointer)(void) = chosen;
int main(int argc, char **argv, char **environment) {
  char text[] = "0123456789", *volatile p = text;
  volatile long n = 4;
  __builtin_memmove(p + 1, p, n), __builtin_memmove(p + 5, p + 6, n), __builtin_memset(p, '-', n - 3);
  if (__builtin_memcmp(p, "-012367899", n + 6) || __builtin_memcmp(p, "-01\377", n) >= 0) return 1;
  p = (char *)aligned;
  if ((long)p % 8192 || aligned[sizeof aligned - 1]++ || environment != argv + argc + 1) return 2;
  if (atexit(second) || atexit(first)) return 3;
  note(*word), note(chosen()), note(pointer());
  if (argc > 2) exit(44);
  return 43;
}
END
declare -A system=(
  [x86_64]='-DA0="rdi" -DA1="rsi" -DA2="rdx" -DNUMBER="rax" -DWRITE=1 -DSYSCALL="syscall" -DCLOBBERS="rcx","r11","memory"'
  [aarch64]='-DA0="x0" -DA1="x1" -DA2="x2" -DNUMBER="x8" -DWRITE=64 -DSYSCALL="svc#0" -DCLOBBERS="memory"'
  [riscv64]='-DA0="a0" -DA1="a1" -DA2="a2" -DNUMBER="a7" -DWRITE=64 -DSYSCALL="ecall" -DCLOBBERS="memory"'
)
declare -A protection=([x86_64]=-fcf-protection [aarch64]=-mbranch-protection=standard [riscv64]=-g0)
# compile FLAG..., then works LINKAGE ARG...
compile() { clang --target="$arch-linux-gnu" -O1 -fPIC -fstack-protector-all ${system[$arch]} "${protection[$arch]}" "$@" -c main.c; }
works() {
  quietly "${@:2}" -t "linux-$arch" -k bin --linkage "$1" -o main
  llvm-readelf -hlnW main >headers.txt
  case $1 in *pie) has headers.txt 'Type: +DYN' ;; *) has headers.txt 'Type: +EXEC' ;; esac
  case $1 in static*) lacks headers.txt INTERP ;; *) has headers.txt INTERP ;; esac
  exits 43 on_linux "$arch" ./main p
  same "$(<out.txt)" "$expected"
  exits 44 on_linux "$arch" ./main p exit
  same "$(<out.txt)" "$expected"
}
archive() { "$arch-linux-gnu-gcc" -print-file-name="lib$1.a"; }

expected=pabctii12xyz
for arch in aarch64 riscv64 x86_64; do
  compile -DIFUNC
  imports $arch exit atexit
  for linkage in static static-pie; do
    works $linkage main.o
    has <(llvm-readelf -r main) IRELATIVE
    [[ $arch == riscv64 ]] || has headers.txt 'IBT, SHSTK|BTI, PAC'
  done
  for linkage in pie dynamic; do works $linkage main.o imports.json --env gnu; done
  works static main.o "$(archive c)" "$(archive gcc)" "$(archive gcc_eh)" --env gnu
done
works static-pie main.o "$(archive c)" "$(archive gcc)" "$(archive gcc_eh)" --env gnu

echo 'main may lie in an archive, and the C library may be on disk' >&2
llvm-ar rc libmain.a main.o
works static libmain.a
works pie libmain.a imports.json --env gnu
exits 43 on_old_glibc ./main p
same "$(<out.txt)" $expected
works pie main.o --env gnu -L "$(dirname "$(archive c)")" -lc

musl=/usr/lib/x86_64-linux-musl/libc.a expected=abctii12xyz
type musl-gcc
compile -DMUSL -DIFUNC
for linkage in static static-pie; do works $linkage main.o $musl --env musl; done
works static main.o $musl
exits 0 "$DOWNHAUL" link main.o imports.json -t linux-x86_64-musl -k bin -o main
has err.txt 'warning.*ifuncs.*static-pie'
compile -DMUSL
for linkage in pie dynamic; do works $linkage main.o imports.json --env musl; done

echo 'the C library has to be what the linkage needs' >&2
exits 1 "$DOWNHAUL" link main.o -t linux-x86_64-gnu -k bin --linkage static -o main
has err.txt 'libc\.a.*--env'
exits 1 "$DOWNHAUL" link main.o $musl -t linux-x86_64-musl -k bin -o main
has err.txt 'is an archive.*--linkage static'
