# -l passes over a library for another machine, and names it if there is no other.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int f(void) { return 7; }' >f.c
echo 'int f(void); int main(void) { return f(); }' >main.c
mkdir narrow wide
gcc -m32 -c f.c -o narrow/f.o
gcc -c f.c -o wide/f.o
ar rc narrow/libf.a narrow/f.o
ar rc wide/libf.a wide/f.o
link main.c -Lnarrow -Lwide -lf -o main
exits 7 ./main
exits 1 link main.c -Lnarrow -lf -o main
has err.txt 'narrow/libf.a.*i386'
