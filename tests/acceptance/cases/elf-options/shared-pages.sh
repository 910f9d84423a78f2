# Sections that stated addresses put in one page share a segment, so that the program runs.
source "$ACCEPTANCE/support/program.bash"
assemble tight <<<'.globl _start; _start: incl status; incl count; mov status, %edi; add step, %edi; add count, %edi; mov $60, %eax; syscall
.section .rodata; step: .long 30; .data; .balign 4; status: .long 10; .bss; count: .long 0'
for places in '-Ttext=0x20000 -Tdata=0x20100' '-Ttext=0x20100 -Tdata=0x20000' '-Ttext=0x20000 -Tdata=0x30000 -Tbss=0x30100' \
  '-Ttext=0x20100 -Tdata=0x30000 -Tbss=0x20000' '-Ttext=0x500000 -Tdata=0x400800'; do
  "$LD_GNU" tight.o $places -o program
  exits 42 ./program
done
refused 1 '\.data cannot lie at 0x30001.* multiple of 4' -- "$LD_GNU" tight.o -Tdata=0x30001 -o program

# Regions keep their own access, so on Linux two cannot share a page.
assemble tight <<<'.globl _start; _start: incl status; .data; status: .long 0'
printf '%s\n' 'region = code,0x20000,0x100,rx' 'region = data,0x20100,0x100,rw' >board.layout
refused 1 'shares a page' -- linux tight.o -k bin --linkage static --layout board.layout -o program
