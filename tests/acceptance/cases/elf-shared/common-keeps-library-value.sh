# A tentative definition of a shared library's variable keeps the library's initial value.
echo 'int level = 42;' >level.c
echo 'int level; int main(void) { return level; }' >main.c
gcc -shared -fPIC level.c -o liblevel.so
gcc -B"$LD_DIR" -fcommon main.c -L. -Wl,--no-as-needed -llevel -o program
exits 42 env LD_LIBRARY_PATH=. ./program

# It replaces a variable that starts as zeros, at the larger size, and is not taken for a function of its name.
echo 'int table[100]; int level(void) { return 1; } int last(void) { return ++table[99]; }' >table.c
echo 'int table[1], level, last(void); int main(void) { return level + table[0] + last(); }' >main.c
gcc -shared -fPIC table.c -o libtable.so
gcc -B"$LD_DIR" -fcommon main.c ./libtable.so -o program
exits 1 ./program
nm -S --radix=d program >symbols.txt
has symbols.txt ' 0*400 B table$' ' B level$'

echo 'int level[2]; int main(void) { return level[0]; }' >main.c
exits 0 gcc -B"$LD_DIR" -fcommon main.c ./liblevel.so -o program
has err.txt 'level has 8 bytes .* only 4 in .*liblevel'
