# A relocation that is out of range or not position-independent says where it is, and what to recompile with.
source "$ACCEPTANCE/support/gnu.bash"
printf '%s\n' 'extern int far;' 'int *reach(void) { return &far; }' >reach.c
gcc -g -O1 -fno-pic -c reach.c
rejects 1 -shared reach.o
has err.txt R_X86_64_32 '\bfar\b' 'reach\.o' 'reach\.c:2' -fPIC
rejects 1 reach.o -e reach --defsym far=0x100000000
has err.txt R_X86_64_32 '\bfar\b' 'reach\.o' 'reach\.c:2' 'range' -mcmodel
