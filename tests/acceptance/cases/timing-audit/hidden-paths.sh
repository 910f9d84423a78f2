# Jumps made by returning, landing pads and vector arithmetic are found; tables between functions and saved returns are no hazards.
source "$ACCEPTANCE/support/timing.bash"
report() { "$DOWNHAUL" link in.o -t "linux-$1" -k shared -o lib.so --no-gc-sections --needs-dit in.o --timing-report report.json; }
# assemble ARCH <SOURCE
assemble() {
  clang --target="$1-linux-gnu" -Wa,--noexecstack -c -x assembler - -o in.o
  exits 0 report "$1"
}
AT='"\(.function)+\(.offset) \(.instruction // .kind)"'

# f7 f1 is `div %ecx`, 06 is no instruction, and ec reads a port.
assemble x86_64 <<'END'
.macro function name; .type \name, @function; \name:
.endm
function pads; ret; mov %rax, %rbx; jmp 1f; div %ecx; 1: ret
function pushed; push %rdi; ret
function copied; lea 1f(%rip), %rsi; rep movsb; ret; 1: .byte 0xf7, 0xf1, 0xc3
function tables; lea 1f(%rip), %rax; lea 2f(%rip), %rdx; lea 3f(%rip), %rcx; ret; .size tables, . - tables
1: .byte 0xf7, 0xf1, 0x74, 1, 0xc3, 6
2: .byte 0xf7, 0xf1, 0xec, 0xc3
3: jz 4f; ret; 4: idiv %ecx; ret
END
hazards "$AT" 'null+3 idiv,pads+6 div,pushed+0 indirect'
lacks err.txt .

cat >in.c <<'END'
static int plain(int a) { return a; }
static void *choose(void) { return plain; }
static int chosen(int) __attribute__((ifunc("choose")));
int first(int (*then)(int)) { return then(1) + 1; }
int second(void) { return chosen(1) + 1; }
END
for style in keep thunk thunk-inline; do
  x86_64-linux-gnu-gcc -O2 -fPIC -fcf-protection=none -mindirect-branch=$style -c in.c
  report x86_64
  hazards "$WHAT" 'indirect first null,indirect second chosen'
done

assemble aarch64 <<'END'
.arch armv8.4-a+sve+fp16fml; .type f, @function
f: fcvtzs z0.s, p0/m, z0.s; fcmgt p0.d, p0/z, z0.d, z1.d; faddv s0, p0, z0.s; fmlal2 v0.4s, v1.4h, v2.h[0]; ret x1
.type saved, @function; saved: mov x15, x30; bl f; ret x15
END
hazards "$AT" 'f+0 fcvtzs,f+12 fmlal2,f+16 indirect,f+4 fcmgt,f+8 faddv'
lacks err.txt .

assemble riscv64 <<'END'
.type saved, @function; saved: mv t0, ra; jal reserved; jr t0
.type reserved, @function; reserved: .insn r 0x33, 4, 0x03, a0, a0, a1; ret
END
json report.json '[.hazards, .undecoded]' '[[],[{"function":"reserved","input":"in.o","offset":0}]]'
