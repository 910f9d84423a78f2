# With --allow-multiple-definition or -z muldefs the first definition wins, for the other's own file too.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int value = 1; int get(void) { return 10; }' >one.c
echo 'int value = 2; int get(void) { return 20; } int main(void) { return value + get(); }' >two.c
gcc -c one.c two.c
link one.o two.o -Wl,--allow-multiple-definition -o main
exits 11 ./main
link two.o one.o -Wl,-z,muldefs -o main
exits 22 ./main
