# --code-model refuses an image that does not lie as that model promises.
source "$ACCEPTANCE/support/cross.bash"
assemble_for riscv64-unknown-elf start <<<'.globl _start; _start: ret; .data; .quad 1'
# link MODEL ROM RAM
link() {
  printf '%s\n' "region = rom,$2,256,rx" "region = ram,$3,256,rw" >board.layout
  "$DOWNHAUL" link start.o -t freestanding-riscv64 -k bin --no-gc-sections --layout board.layout --code-model "$1" -o image
}
link medlow 0x1000 0x70000000
link medany 0x80000000 0x90000000
exits 1 link medlow 0x80000000 0x90000000
has err.txt '\.text.*medlow.*medany'
exits 1 link medany 0x1000 0x90000000
has err.txt '\.data.*medany'
