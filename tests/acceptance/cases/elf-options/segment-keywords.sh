# The -z words that hardened and large-page builds pass each do what they say.
source "$ACCEPTANCE/support/gnu.bash"
cat >main.c <<'END'
int optional(void) __attribute__((weak));
__attribute__((section("rows"))) int row = 1;
extern int __start_rows[];
int main(void) { return optional ? optional() : __start_rows[0]; }
END
echo 'int optional(void) { return 2; }' | gcc -shared -fPIC -xc - -o liboptional.so
gcc -c -fPIC -fcf-protection main.c
# with WORD: links and runs the program.
with() {
  link -rdynamic main.o -Wl,-z,"$1" -o main 2>link.txt
  exits 1 ./main
  readelf -lW --dyn-syms main >main.txt
}
with separate-loadable-segments
same "$(awk '$1 == "LOAD" && $2 !~ /000$/' main.txt)" ''
with dynamic-undefined-weak
exits 2 env LD_PRELOAD=./liboptional.so ./main
has main.txt 'PROTECTED .* __start_rows'
with nodynamic-undefined-weak
exits 1 env LD_PRELOAD=./liboptional.so ./main
with start-stop-visibility=hidden
lacks main.txt __start_rows
with start-stop-visibility=default
has main.txt 'DEFAULT .* __start_rows'

echo 'int half(void) { return 0; }' | gcc -c -fcf-protection=branch -xc - -o half.o
exits 0 "$LD_GNU" -shared main.o half.o -z cet-report=warning -o lib.so
has err.txt 'warning: half\.o.* for SHSTK'
lacks err.txt 'main\.o'
rejects 1 -shared main.o half.o -z cet-report=error
