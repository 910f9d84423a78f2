# The GOT's first word is the address of the dynamic section, from which glibc before 2.35 learns where it was loaded.
source "$ACCEPTANCE/support/cross.bash"
cat >start.c <<'END'
#define HERE __attribute__((visibility("hidden")))
extern const long table[] __asm__("_GLOBAL_OFFSET_TABLE_") HERE;
extern const char _DYNAMIC[] HERE, __ehdr_start[] HERE;
int main(void) { return table[0] != _DYNAMIC - __ehdr_start; }
END
for arch in aarch64 riscv64; do
  clang --target=$arch-linux-gnu -fPIE -c start.c
  cross -pie start.o -o program
  exits 0 emulated ./program
done
