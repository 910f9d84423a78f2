# A common symbol takes the member that gives it a value, and a large one pushes no other out of reach.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int v; int main(void) { return v; }' >main.c
echo 'int v; int missing(void); int other(void) { return missing(); }' >other.c
echo 'int v = 5;' >value.c
gcc -fcommon -c main.c other.c value.c
ar rc lib.a other.o value.o
link main.o lib.a -o main
exits 5 ./main
link lib.a main.o -o earlier
exits 0 ./earlier

exits 0 link main.o value.o -Wl,--warn-common -o main
has err.txt 'v is common in main.o, and also defined in value.o'
link main.o -Wl,--warn-common,--fatal-warnings -o main
echo 'int v[8];' >wide.c
exits 0 link -fcommon main.o wide.c value.o -o main
has err.txt 'v has 32 bytes .* only 4 in value.o'
as --noexecstack -o odd.o <<<'.data; .balign 4; .byte 0; .globl v; v: .long 5'
exits 0 link main.o odd.o -o main
has err.txt 'v is aligned to 4 in main.o, and less in odd.o'

echo 'char a[1200000000], b[1200000000]; int small; int main(void) { a[1] = b[1] = 3; return small + a[1]; }' >large.c
gcc -fcommon -mcmodel=medium -c large.c
link large.o -o large
exits 3 ./large
"$LD_GNU" -r large.o -o again.o
link again.o -o large
exits 3 ./large
