# A boot sector with 16-bit relocations and a signature at an offset, which nothing refers to, boots a PC.
source "$ACCEPTANCE/support/program.bash"
assemble boot <<'E2'
.code16
.globl _start
_start: ljmp $0, $1f
1: xor %ax, %ax; mov %ax, %ds; mov $message, %si; jmp print
.section .text.print, "ax"
print: lodsb; test %al, %al; jz 2f; out %al, $0xe9; jmp print
2: out %al, $0xf4
.data; message: .asciz "booted"
.section .signature, "a"; .byte 0x55, 0xaa
E2
printf '%s\n' 'base = 0x7c00' 'offset = .signature,510' 'size = 512' >boot.layout
bare boot.o --format flat --layout boot.layout -o boot.img
exits 1 timeout 60 qemu-system-x86_64 -nic none -display none -monitor none -debugcon file:seen.txt \
  -device isa-debug-exit,iobase=0xf4 -drive file=boot.img,format=raw
same "$(<seen.txt)" booted
