# Each export gets the prototype of its own definition: when renamed, folded, aliased, versioned or chosen at load time.
source "$ACCEPTANCE/support/program.bash"
row() { json made.json ".exports[] | select(.name == \"$1\") | .prototype // .reason" "$2"; }
cat >one.c <<'E'
struct state { int a; };
int first(struct state *s) { return s->a; }
int whole(struct state s) { return s.a + 1; }
int as_int(int n) { return n ^ 5; }
unsigned as_unsigned(unsigned n) { return n ^ 5; }
extern __typeof__(first) again __attribute__((alias("first")));
static void *choose(void) { return as_int; }
int chosen(int) __attribute__((ifunc("choose")));
__attribute__((visibility("hidden"))) double inner(double x) { return 2 * x; }
E
echo 'struct state { double a, b; }; double second(struct state *s) { return s->b; }' >two.c
clang -g -O1 -fPIC -ffunction-sections -c one.c two.c

linux one.o two.o -k shared --export outer=inner -o renamed.so
admits renamed.so 'again as_int as_unsigned first outer second'
row outer 'double outer(double x);'
json made.json '.exports[] | select(.name == "outer") | .symbol' inner
row again 'int again(struct state *s);'
row chosen no_debug_info
row whole unsupported_type # The units disagree about the struct, so it stays incomplete.
lacks made.h 'struct state \{'

ld.lld -shared --icf=all --ignore-function-address-equality -Bsymbolic one.o -o folded.so
same "$(llvm-nm -D folded.so | awk '/ as_/ { print $1 }' | uniq | wc -l)" 1
admits folded.so 'again as_int as_unsigned first whole'
row as_int 'int as_int(int n);'
row as_unsigned 'unsigned int as_unsigned(unsigned int n);'

cat >versions.c <<'E'
__attribute__((symver("get@V1"))) int old_get(void) { return 1; }
__attribute__((symver("get@@V2"))) long new_get(long n) { return n; }
E
echo 'V1 { global: get; local: *; }; V2 { global: get; } V1;' >versions.map
gcc -g -fPIC -shared versions.c -Wl,--version-script,versions.map -o versions.so
admits versions.so get
row get 'long get(long n);'

x86_64-w64-mingw32-gcc -g -c two.c -o two.obj
printf '%s\n' EXPORTS 'second @7 NONAME' 'named = second' >two.def
x86_64-w64-mingw32-ld -shared -e 0 two.obj two.def -o two.dll
x86_64-w64-mingw32-objcopy --compress-debug-sections two.dll
admits two.dll named
row @7 no_name
