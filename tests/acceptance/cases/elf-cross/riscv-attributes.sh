# RISC-V attributes and flags are merged, through -r too; another ABI or stack alignment is refused, naming the file.
source "$ACCEPTANCE/support/cross.bash"
for bits in 32 64; do
  abi=$([[ $bits == 32 ]] && echo ilp32 || echo lp64)
  object() { assemble_for riscv$bits-unknown-elf "$1" -march=rv$bits"$2" -mabi="$3" <<<".attribute arch, \"rv$bits$2\"; $4"; }
  object start i2p1_m2p0_zba1p0 $abi '.attribute stack_align, 16; .globl _start; _start: call other'
  object other i2p1_a2p1_c2p0 $abi '.attribute unaligned_access, 1; .globl other; other: ret'
  "$LD_GNU" -r start.o other.o -o both.o
  "$LD_GNU" both.o -o program
  llvm-readelf -hA program >seen.txt
  has seen.txt "ELF$bits" 'Flags:.*RVC' "rv${bits}i2p1_m2p0_a2p1_c2p0_.*zba1p0" 'alignment is 16' 'Description: Unaligned access'

  object wrong ifd ${abi}d 'ret'
  exits 1 "$LD_GNU" both.o wrong.o -o program
  has err.txt "wrong\.o.* ${abi}d.*both\.o.* $abi"
  object wrong i $abi '.attribute stack_align, 4; ret'
  exits 1 "$LD_GNU" both.o wrong.o -o program
  has err.txt 'wrong\.o.*stack alignment'
done
