# With no C library, C++ from either compiler has its statics, a random canary and the functions for memory, on every architecture.
source "$ACCEPTANCE/support/startup.bash"
cat >main.cpp <<'END'
extern "C" {
void *memcpy(void *, const void *, unsigned long), *memmove(void *, const void *, unsigned long), *memset(void *, int, unsigned long);
int memcmp(const void *, const void *, unsigned long);
void _exit(int);
}
static int digits;
struct Noted { int n; Noted(int n) : n(n) { digits = 3 * digits + n; } ~Noted() { digits = 3 * digits + n; } } global(1);
struct Abstract { virtual void missing() = 0; Abstract() { Abstract *volatile self = this; self->missing(); } };
struct Concrete : Abstract { void missing() {} };
__attribute__((destructor)) static void last() { _exit(digits); }
static void once(int n) { static Noted local(n); }
static unsigned long canary() {
  unsigned long value;
#if __x86_64__
  __asm__("mov %%fs:40, %0" : "=r"(value));
#else
  extern unsigned long __stack_chk_guard;
  value = __stack_chk_guard;
#endif
  return value;
}
int main(int argc, char **) {
  char text[16], *volatile p = text;
  memcpy(text, "abcdefgh", 9), memmove(text + 1, text, 3), memmove(text + 4, text + 5, 2), memset(text + 7, '.', 1);
  if (memcmp(text, "aabcfgg.", 9) || memcmp(text, "\377", 1) >= 0 || !canary()) _exit(1);
  once(2), once(0);
  if (argc == 2) for (int i = 0; i < 32; i++) p[i] = 0;
#if __clang__
  if (argc == 3) Concrete();
#endif
  return 0;
}
END
ulimit -c 0
flags=(-O0 -fPIE -fno-builtin -fno-exceptions -fno-rtti -fstack-protector-all -c main.cpp)
declare -A trapped=([x86_64]=132 [aarch64]=133 [riscv64]=133)
g++ "${flags[@]}" -o gcc.o
quietly gcc.o -t linux-x86_64 -k bin -o main
exits 52 ./main
for arch in x86_64 aarch64 riscv64; do
  clang --target=$arch-linux-gnu "${flags[@]}"
  for linkage in static static-pie; do
    quietly main.o -t linux-$arch -k bin --linkage $linkage -o main
    exits 52 on_linux $arch ./main
  done
  exits "${trapped[$arch]}" on_linux $arch ./main overflow
  exits "${trapped[$arch]}" on_linux $arch ./main pure virtual
done
