# --to moves the thread-local accesses that are calls, and names the variable of any other.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/exports.bash"
source "$ACCEPTANCE/support/cross.bash"
source "$ACCEPTANCE/support/macho.bash"
cat >count.c <<'END'
_Thread_local int count = 30, blank;
static volatile int step;
__attribute__((constructor)) static void start(void) { step = 6; }
int run(void) { int before = step; count += before; blank += before; return count + blank; }
END
echo 'int run(void); int main(void) { return run(); }' >main.c

clang --target=x86_64-linux-gnu -O2 -g -fPIC -c count.c main.c
lift_all count.o main.o -- --to darwin-x86_64
target x86_64-13.0
program main lifted/*.json
exits 42 macho-run main
lift_all count.o -- --to windows-x86_64 2>warnings.txt
has warnings.txt 'exports of thread-locals left out: 2$'
library_for coff count.dll lifted/count.json
same "$(answer coff count.dll run)" 42

# Statics are reached from one base: by local-dynamic on x86-64, and from gcc's anchor on AArch64.
cat >statics.c <<'END'
static _Thread_local volatile int count = 30, blank[3];
static _Thread_local const char *volatile word = "\2";
_Thread_local int shown = 4;
int run(void) { blank[2] += 6; return count + blank[2] + blank[0] + *word + shown; }
END
for compiler in 'gcc -O0' 'gcc -O2 -fno-plt' 'clang -O2 -fdata-sections'; do
  $compiler -g -fPIC -fno-stack-protector -c statics.c
  lift_all statics.o -- --to darwin-x86_64
  "$DOWNHAUL" link lifted/statics.json -t darwin-x86_64 -k shared -o statics.dylib
  same "$(answer macho statics.dylib run)" 42
  lift_all statics.o -- --to windows-x86_64
  library_for coff statics.dll lifted/statics.json
  same "$(answer coff statics.dll run)" 42
done
for compiler in aarch64-linux-gnu-gcc 'clang --target=aarch64-linux-gnu'; do
  $compiler -O2 -g -fPIC -fno-stack-protector -ffixed-x18 -c statics.c
  lift_all statics.o -- --to darwin-aarch64
  library_for macho statics.dylib lifted/statics.json
  same "$(answer macho statics.dylib run)" 42
  lift_all statics.o -- --to windows-aarch64
  "$DOWNHAUL" link lifted/statics.json -t windows-aarch64 -k shared -o statics.dll
  llvm-objdump -d statics.dll >code.txt
  has code.txt '\[x18, #0x58\]'
  lacks code.txt TPIDR
done

for arch in x86_64 aarch64; do
  clang --target=$arch-apple-macos13 -O2 -g -c count.c
  lift_all count.o -- --to linux-$arch
  cross main.c lifted/count.json -o main
  if [[ $arch == x86_64 ]]; then exits 42 ./main; else exits 42 emulated ./main; fi
done

for row in 'x86_64-linux-gnu windows-x86_64' 'aarch64-linux-gnu darwin-aarch64' 'x86_64-pc-windows-msvc linux-x86_64'; do
  clang --target="${row% *}" -O2 -c count.c
  refused 2 'count\.o: .*thread-local (count|blank) ' -- "$DOWNHAUL" lift count.o -o no.json --to "${row#* }"
done
absent no.json
