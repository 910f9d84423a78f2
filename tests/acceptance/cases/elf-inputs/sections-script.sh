# A script with SECTIONS is refused, given with -T or as an input, and the message points to --layout.
source "$ACCEPTANCE/support/gnu.bash"
as -o start.o <<<'.globl _start; _start: ret'
echo 'SECTIONS { . = 0x10000; .text : { *(.text) } }' >image.ld
for script in '-T image.ld' image.ld; do
  rejects 2 start.o $script
  has err.txt 'image\.ld' --layout
done
