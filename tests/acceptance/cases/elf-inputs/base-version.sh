# `.symver f,name@` exports the name with no version, for clients that were linked before there were any.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int f(void) { return 1; }' >old.c
cat >new.c <<'E'
int old(void) { return 2; }
int new(void) { return 3; }
__asm__(".symver old, f@; .symver new, f@@V2");
E
echo 'V1 { local: *; }; V2 { f; } V1;' >versions.map
echo 'int f(void); int main(void) { return f(); }' >main.c
link -shared -fPIC old.c -o libf.so
link main.c ./libf.so -o early
link -shared -fPIC new.c -Wl,--version-script=versions.map -o libf.so
link main.c ./libf.so -o late
exits 2 ./early
exits 3 ./late
