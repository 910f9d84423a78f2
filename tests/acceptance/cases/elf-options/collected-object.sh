# -r --gc-sections keeps what -u and -e reach, with its unwind tables, and forgets what only the rest refers to.
source "$ACCEPTANCE/support/cross.bash"
cat >part.cc <<'END'
void missing();
int unused_data = 1;
void unused() { missing(); }
inline int shared_unused() { return unused_data++; }
int (*unused_pointer)() = shared_unused;
__attribute__((used, section("table"))) static int row = 30;
static int started;
__attribute__((constructor)) static void start() { started = 5; }
inline __attribute__((noinline)) void thrower() { throw 7; }
extern "C" int wanted() { try { thrower(); } catch (int seven) { return seven + started; } return 0; }
END
echo 'extern "C" int wanted(), __start_table[]; int main() { return wanted() + __start_table[0]; }' >main.cc
for arch in x86_64 aarch64 riscv64; do
  "$arch-linux-gnu-g++" -g -O1 -ffunction-sections -fdata-sections -c part.cc main.cc
  for start in -u -e; do
    exits 0 "$LD_GNU" -r --gc-sections $start wanted part.o -o small.o
    same "$(<err.txt)" ''
    llvm-nm small.o >names.txt
    has names.txt 'T wanted' thrower
    lacks names.txt unused missing
  done
  for linker in -B"$LD_DIR" -fuse-ld=bfd; do
    exits 0 "$arch-linux-gnu-g++" "$linker" main.o small.o -o program
    same "$(<err.txt)" ''
    if [[ $arch == x86_64 ]]; then exits 42 ./program; else exits 42 emulated ./program; fi
  done
done

exits 0 "$LD_GNU" -r --gc-sections part.o -o whole.o
has err.txt 'warning.*--gc-sections.*-u or -e'
llvm-nm whole.o >names.txt
has names.txt unused missing

echo 'a personality routine of its own stays' >&2
gcc -c -x assembler -Wa,--noexecstack - -o own.o <<'END'
.section .text.routine,"ax"; routine: ret
.section .text.wanted,"ax"; .globl wanted; wanted: .cfi_startproc; .cfi_personality 0x1b, routine; ret; .cfi_endproc
END
"$LD_GNU" -r --gc-sections -u wanted own.o -o small.o
llvm-nm small.o >names.txt
has names.txt routine

echo 'GNU ld takes the debug information of a COMDAT copy that -r dropped, and downhaul still knows it for dropped' >&2
for n in 1 2; do echo "inline int twice(int x) { return 2 * x; } int f$n() { return twice($n); }" >copy$n.cc; done
for arch in x86_64 aarch64 riscv64; do
  "$arch-linux-gnu-g++" -g -fPIC -c copy1.cc copy2.cc
  "$LD_GNU" -r copy1.o copy2.o -o once.o
  "$LD_GNU" -r once.o -o again.o
  "$arch-linux-gnu-ld" -shared -z defs again.o -o judged.so
  "$LD_GNU" -shared again.o -o lib.so
  llvm-dwarfdump lib.so >dwarf.txt
  has dwarf.txt 'DW_AT_low_pc.*dead code'
done
