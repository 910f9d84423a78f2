# Where nothing calls the constructors, each export runs them first; an unused archive member's never run.
source "$ACCEPTANCE/support/wasm.bash"

cat >a.c <<'END'
int runs, helper(void);
__attribute__((constructor)) static void start(void) { runs++; }
void __wasm_call_dtors(void) { runs += 100; }
int add(int a, long long b) { return runs + a + b; }
int dropped(void) { return helper(); }
END
echo 'extern int runs; __attribute__((constructor)) static void spoil(void) { runs = -1; } int helper(void) { return 0; }' >b.c
bare_cc a.c b.c
llvm-ar rcs b.a b.o
"$LD_WASM" --no-entry a.o b.a --export=add -o out.wasm
in_node <<<"const m = load('out.wasm'); eq([m.add(10, 20n), m.add(0, 0n)], [31, 102])"
