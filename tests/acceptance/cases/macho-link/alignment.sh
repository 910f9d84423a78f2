# The kept copy of a weak definition is as aligned as any, and an alignment that dyld cannot give is refused.
source "$ACCEPTANCE/support/macho.bash"
echo 'char odd = 1;' >odd.c
echo '__attribute__((weak)) char value[3] = {7};' >loose.c
echo '__attribute__((weak)) _Alignas(256) char value[3] = {7};' >strict.c
printf '.data\n.p2align 4\n.byte 1\n.globl _value\n.weak_definition _value\n_value: .byte 7, 0, 0\n' >wedged.s
echo 'extern char value[]; int main(void) { return value[0]; }' >main.c
echo '_Alignas(65536) char huge[1] = {1};' >huge.c
for t in $ARCHS; do
  target $t
  compile -Qunused-arguments ./*.c wedged.s
  for first in loose.o wedged.o; do
    program main main.o odd.o $first strict.o
    same $(($(address main _value) % 256)) 0
    exits 7 macho-run main
  done
  exits 2 darwin_ld main.o loose.o huge.o
  has err.txt 'huge\.o: __data is aligned to 65536'
  program main main.o loose.o huge.o -dead_strip
done
exits 2 darwin_ld main.o loose.o -sectalign __DATA __data 0x8000
has err.txt sectalign 16384
