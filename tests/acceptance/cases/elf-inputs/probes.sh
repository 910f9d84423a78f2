# Garbage collection keeps what a tracer's probes point to.
source "$ACCEPTANCE/support/gnu.bash"
cat >main.s <<'E'
.globl main
main: nop; xor %eax, %eax; ret
.section .stapsdt.base, "a"
base: .byte 0
.section .note.stapsdt, "", @note
.long 8, 30, 3; .asciz "stapsdt"; .quad main, base, 0; .asciz "a", "bc", ""; .balign 4
E
link main.s -Wl,--gc-sections -o main
readelf -SWn main >main.txt
has main.txt '\.stapsdt\.base' 'Base: 0x0*[1-9a-f]'
