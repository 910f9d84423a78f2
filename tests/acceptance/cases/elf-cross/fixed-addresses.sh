# A call to a fixed address, such as a routine in a boot ROM, gets there; one to an absent weak symbol links at any address.
source "$ACCEPTANCE/support/cross.bash"
printf '%s\n' 'base = 0x80000000' >high.layout
# disassembled ARCH SOURCE
disassembled() {
  printf '%s\n' ".globl _start; .weak absent; _start: $2" >start.s
  "$1-linux-gnu-gcc" -c start.s
  "$DOWNHAUL" link start.o -t "freestanding-$1" -k bin --layout high.layout -o image
  llvm-objdump -d --no-show-raw-insn image >code.txt
}
disassembled aarch64 '.reloc ., R_AARCH64_CALL26, 0x1000; bl .; bl absent; adr x3, absent'
has code.txt 'bl.*0x80000010' nop 'mov.*x3, #0x0' 'adrp.*x16, 0x1000\b'
disassembled riscv64 '.reloc ., R_RISCV_CALL_PLT, 0x70000000; auipc ra, 0; jalr ra; call absent; lla a3, absent'
has code.txt 'auipc.*ra, 0xf0000' 'lui.*ra, 0x0' 'lui.*a3, 0x0'
