# A program with no C library has a canary, read-only relocated data and a whole backtrace, and its own definitions win.
source "$ACCEPTANCE/support/startup.bash"
cat >main.c <<'END'
void exit(int);
static int count;
int *const protected = &count;
__attribute__((destructor(300))) static void leaves(void) { count += 1, exit(7); }
__attribute__((destructor(200))) static void last(void) { count += 10, exit(count); }
int main(int argc, char **argv) {
  char buffer[8];
  volatile char *volatile p = buffer;
  if (argc == 2) for (int i = 0; i < 16; i++) p[i] = 0;
  if (argc == 3) *(int *volatile *)&protected = 0;
  return 0;
}
END
ulimit -c 0
declare -A trapped=([x86_64]=132 [aarch64]=133 [riscv64]=133)
for arch in aarch64 riscv64 x86_64; do
  plain_cc $arch-linux-gnu -O0 -fPIE -fstack-protector-all main.c
  quietly main.o -t linux-$arch -k bin -o main
  exits 11 on_linux $arch ./main
  exits "${trapped[$arch]}" on_linux $arch ./main overflow
  exits 139 on_linux $arch ./main write protected
done
gdb -batch -ex 'set backtrace past-main' -ex 'break last' -ex run -ex backtrace main >trace.txt
same "$(awk '/^#/ { print $4 }' trace.txt | xargs)" 'last __crt_destructors exit leaves __crt_destructors exit _start'

echo 'void exit(int n) { __asm__ volatile("syscall" :: "a"(60), "D"(n + 50)); }' >own.c
plain_cc x86_64-linux-gnu own.c
quietly main.o own.o -t linux-x86_64 -k bin -o main
exits 57 ./main

echo 'the start-up code needs the headers, and a dialect adds none' >&2
echo 'region = all,0x6000000,0x100000,rwx' >regions.layout
exits 1 "$DOWNHAUL" link main.o -t linux-x86_64 -k bin --layout regions.layout -o main
has err.txt "start-up code reads the file's headers"
exits 1 "$LD_GNU" main.o -static -o main
exits 1 "$DOWNHAUL" link own.o -t linux-x86_64 -k bin -o main
has err.txt 'undefined symbol: _start'

echo 'a narrowed processor needs none of the protections that the start-up code is ready for' >&2
plain_cc aarch64-linux-gnu main.c
quietly main.o -t linux-aarch64 -k bin --isa armv8-a -o main
