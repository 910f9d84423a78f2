# After RISC-V code has shrunk, every kind of distance between labels is the new one, with 32-bit addresses too.
source "$ACCEPTANCE/support/cross.bash"
cat >start.s <<'E2'
.globl _start
_start:
from: .rept 40; call next; .endr
to: tail check
next: ret
.balign 64
check:
  lla a1, from; lla a2, to; sub a1, a2, a1
  lla a2, sizes
  lw a0, 0(a2); bne a0, a1, 1f
  lhu a0, 4(a2); bne a0, a1, 1f
  lbu a0, 6(a2); bne a0, a1, 1f
  lbu a0, 7(a2); andi a0, a0, 127; lbu a3, 8(a2); slli a3, a3, 7; or a0, a0, a3; bne a0, a1, 1f
  lla a3, check; andi a3, a3, 63; bnez a3, 1f
  lui a3, %tprel_hi(local); add a3, a3, tp, %tprel_add(local); addi a3, a3, %tprel_lo(local); sub a3, a3, tp
  add a0, a0, a3; j 2f
1: li a0, 0
2: li a7, 93; ecall
.data; sizes: .word to - from; .half to - from; .byte to - from; .uleb128 to - from
.section .tbss, "awT", @nobits; .zero 3; local: .zero 1
E2
for variant in '64 lp64 163' '32 ilp32 83'; do
  read -r bits abi status <<<"$variant"
  assemble_for "riscv$bits-unknown-elf" start -march="rv${bits}imac" -mabi="$abi" -mrelax -g -gz <start.s
  "$DOWNHAUL" link start.o -t "freestanding-riscv$bits" -k bin -o program --compress-debug-sections zlib
  exits "$status" "qemu-riscv$bits" ./program
  llvm-dwarfdump --verify program
  llvm-objdump -d program >code.txt
  lacks code.txt lui
done

# Code that -r puts after code that will shrink keeps its alignment.
assemble_for riscv64-unknown-elf first -march=rv64imac -mrelax <<<'.globl _start; _start: call aligned'
assemble_for riscv64-unknown-elf second -march=rv64imac -mno-relax <<<'.globl aligned; .balign 64; aligned: ret'
"$LD_GNU" -r first.o second.o -o both.o
"$LD_GNU" both.o -o program
(($(llvm-nm program | awk '$3 == "aligned" { print "0x" $1 }') % 64 == 0))
