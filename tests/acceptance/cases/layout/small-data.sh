# RISC-V's small data joins .data and .bss unless the layout names it, so start-up code that knows only those is right.
source "$ACCEPTANCE/support/cross.bash"
assemble_for riscv32-unknown-elf start <<<'.globl _start; _start: lla a0, small; lla a1, zeroed
.section .sdata, "aw"; small: .word 1; .section .sbss, "aw", @nobits; zeroed: .word 0'
printf '%s\n' 'region = rom,0x1000,0x1000,rx' 'region = ram,0x80000000,0x1000,rw' 'load-region = .data,rom' >board.layout
link() { exits 0 "$DOWNHAUL" link start.o -t freestanding-riscv32 -k bin --layout board.layout "$@"; }
link --format flat -o flat
same "$(stat -c %s flat) $(<err.txt)" '20 '
echo 'run-region = .sdata,ram' >>board.layout
link -o image
llvm-readelf -S image >sections.txt
has sections.txt ' \.sdata ' ' \.bss '
link --format flat -o flat
has err.txt 'warning.*\.sdata.*load-region'
