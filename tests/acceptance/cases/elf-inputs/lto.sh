# An object that holds LTO code beside machine code is linked; one that holds nothing else is refused by name.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int main(void) { return 6; }' >main.c
gcc -flto -ffat-lto-objects -c main.c -o fat.o
link fat.o -o main
exits 6 ./main
readelf -SW main >sections.txt
lacks sections.txt 'gnu\.lto'

gcc -flto -c main.c -o slim.o
clang -flto -c main.c -o bitcode.o
for object in slim.o bitcode.o; do
  rejects 2 -shared $object
  has err.txt $object LTO
done
