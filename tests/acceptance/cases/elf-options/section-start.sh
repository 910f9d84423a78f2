# --section-start, -Ttext and --image-base put a section or the image at an address, where the program finds it.
source "$ACCEPTANCE/support/gnu.bash"
cat >main.c <<'E'
#include <stdio.h>
__attribute__((section(".far"))) int far = 5;
extern char __ehdr_start[];
int main(void) { printf("%p %d %p\n", &far, ++far, __ehdr_start); }
E
gcc -fno-pie -c main.c
link -no-pie main.o -Wl,--section-start=.far=0x30000000,--image-base=0x800000 -o main
runs '0x30000000 6 0x800000' ./main

as -o start.o <<<'.globl begin; begin: mov value, %edi; mov $60, %eax; syscall; .data; value: .long 9'
"$LD_GNU" start.o -e begin -Ttext=0x500000 -Tdata 0x700000 -o bare
exits 9 ./bare
nm bare >symbols.txt
has symbols.txt '^0*500000 T begin' '^0*700000 d value'

# A C library reads the program's headers, so they stay loaded though the code lies below them.
echo 'int main(void) { return 4; }' >low.c
link -static low.c -Wl,-Ttext=0x100000 -o low
exits 4 ./low
