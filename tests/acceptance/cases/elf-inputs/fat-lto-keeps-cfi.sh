# Control-flow checks that exist only in a fat object's LTO code are never lost: the object is refused.
source "$ACCEPTANCE/support/gnu.bash"
cat >main.c <<'END'
static float other(float a, float b) { return a + b; }
int right(int n) { return n; }
int (*volatile call)(int) = right;
int main(void) { call = (int (*)(int))other; call(1); return 0; }
END
flags=(-O2 -flto -ffat-lto-objects -fvisibility=hidden -fsanitize=cfi-icall -fno-sanitize-ignorelist)
clang "${flags[@]}" -c main.c
rejects 2 main.o
has err.txt 'main\.o' LTO

clang -O2 -flto -ffat-lto-objects -c main.c
link main.o -o main
exits 0 ./main
