# Undefined symbols are reported with their lines, wrapped, ignored, or imported once however many names they have.
source "$ACCEPTANCE/support/wasm.bash"

printf '%s\n' 'int plain(int);' 'int run(int x) {' '  return plain(x);' '}' >a.c
echo 'int plain(int x) { return x + 1; }' >plain.c
echo 'int __real_plain(int); int __wrap_plain(int x) { return 10 * __real_plain(x); }' >wrap.c
echo '__attribute__((import_module("env"), import_name("plain"))) int other(int); int more(void) { return other(2); }' >b.c
bare_cc -g a.c b.c plain.c wrap.c
llvm-ar rcs libwrap.a plain.o wrap.o
llvm-ar rcs libhost.a b.o
printf 'plain\r\n' >libhost.imports
link() { "$LD_WASM" --no-entry a.o --export=run "$@"; }

exits 1 link -o none.wasm
has err.txt 'plain' 'a\.o in run at a\.c:3'
link libwrap.a --wrap=plain -o wrapped.wasm
exits 1 link plain.o --wrap=plain -o none.wasm
has err.txt 'undefined symbol: __wrap_plain'
exits 1 link wrap.o --wrap=plain -o none.wasm
has err.txt 'undefined symbol: plain'
echo 'extern _Thread_local int absent; int plain(int x) { return absent = x; }' >local.c
bare_cc -matomics -mbulk-memory local.c
exits 1 link local.o --allow-undefined -o none.wasm
has err.txt 'undefined symbol: absent'
"$LD_WASM" --no-entry libwrap.a --export-if-defined={plain,absent} -o optional.wasm
exits 0 link --warn-unresolved-symbols -o warned.wasm
has err.txt 'warning.*plain'
link libhost.a --export=more -o listed.wasm
in_node <<'END'
eq([load('wrapped.wasm').run(4), imports('warned.wasm'), imports('listed.wasm')], [50, [], ['env.plain']]);
eq(exported('optional.wasm'), ['memory', 'plain']);
traps(load('warned.wasm').run);
const m = load('listed.wasm', {env: {plain: x => -x}});
eq([m.run(1), m.more()], [-1, -2]);
END
