# A hidden reference takes an archive's member, though a shared library defines the name first.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int f(void) { return 7; }' >f.c
echo '__attribute__((visibility("hidden"))) int f(void); int main(void) { return f(); }' >main.c
gcc -fPIC -c f.c main.c
ar rc libf.a f.o
link -shared f.o -o libf.so
link main.o ./libf.so libf.a -o main
exits 7 ./main
