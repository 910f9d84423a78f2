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
