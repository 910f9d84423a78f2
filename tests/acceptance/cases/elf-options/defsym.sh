# --defsym defines a number, a second name, or an offset from a symbol, and keeps what it names from being collected.
source "$ACCEPTANCE/support/gnu.bash"
cat >main.c <<'E'
#include <stdio.h>
int table[] = {1, 2, 3};
int real(void) { return 7; }
extern int alias(void), third;
extern char number[];
char *volatile held = number;
int main(void) { printf("%d %d %p\n", alias(), third, held); }
E
link -no-pie -fno-pie -ffunction-sections -fdata-sections main.c -o main \
  -Wl,--gc-sections,--defsym=alias=real,--defsym,third=table+8,--defsym=number=0x1234
runs '7 3 0x1234' ./main

echo 'int real(void) { return 7; }' >lib.c
echo 'int alias(void); int main(void) { return alias(); }' >user.c
gcc -fPIC -c lib.c
"$LD_GNU" -shared lib.o --defsym alias=real -o libalias.so
link user.c ./libalias.so -o user
exits 7 ./user

rejects 1 -shared lib.o --defsym alias=nowhere
has err.txt nowhere
