# With the fix for erratum 843419, an access at the end of such a sequence is run from elsewhere; data stays as it is.
source "$ACCEPTANCE/support/cross.bash"
arch=aarch64
assemble_for aarch64-linux-gnu start <<'E2'
.globl _start
_start: b 1f
.balign 4096; .space 4088
1: adrp x1, value; ldr x9, [sp]; first: ldr x0, [x1, :lo12:value]; b 2f
.balign 4096; .space 4092
2: adrp x2, value; str x9, [sp]; add x0, x0, 2; second: ldr x3, [x2, :lo12:value]; b 3f
.balign 4096; .space 4084
3: adrp x2, value; ldr x9, [sp]; harmless: ldr x4, [x2, :lo12:value]
add x0, x0, x3; add x0, x0, x4; mov x8, 93; svc 0
.balign 4096; .space 4088
.word 0x90000001, 0xf94003e9; table: .word 0xf9400020
.data; .balign 8; .quad 0; value: .quad 10
E2
# starts SYMBOL: prints what stands there.
starts() { llvm-objdump -d --no-show-raw-insn --disassemble-symbols="$1" program | awk '$1 ~ /^[0-9a-f]+:$/ && !n++ { print /\.word/ ? $NF : $2 }'; }
gives() {
  exits 32 emulated ./program
  same "$(starts first) $(starts second) $(starts harmless) $(starts table)" "$1 $1 ldr 0xf9400020"
}
"$LD_GNU" start.o --fix-cortex-a53-843419 -o program
gives b
"$LD_GNU" start.o -o program
gives ldr
"$DOWNHAUL" link start.o -t linux-aarch64 -k bin -o program
gives b
"$DOWNHAUL" link start.o -t linux-aarch64 --isa armv8.2-a -k bin -o program
gives ldr
