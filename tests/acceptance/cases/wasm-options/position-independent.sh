# Objects compiled with -fPIC link into a plain module, and reach functions, variables and thread-locals through globals.
source "$ACCEPTANCE/support/wasm.bash"

echo 'int far = 100; _Thread_local int pad = 1, mine = 20; int twice(int x) { return 2 * x; }' >a.c
cat >b.c <<'EOF2'
extern int far;
extern _Thread_local int mine;
__attribute__((weak)) extern int absent, missing(void);
int twice(int);
static int near = 3;
static int negate(int x) { return -x; }
int run(void) {
  int (*volatile f)(int) = twice, (*volatile g)(int) = negate;
  return f(far) + g(near++) + mine++ + (&absent != 0) + (missing != 0);
}
EOF2
bare_cc -fPIC -fvisibility=default -matomics -mbulk-memory --target=wasm32-unknown-emscripten a.c b.c
"$LD_WASM" --no-entry a.o b.o --export=run -o plain.wasm
"$LD_WASM" --no-entry a.o b.o --export={run,__wasm_init_tls,__heap_base} --shared-memory --import-memory \
  --initial-memory=262144 -o shared.wasm
in_node <<'END'
eq([imports('plain.wasm'), load('plain.wasm').run()], [[], 217]);
const env = {memory: new WebAssembly.Memory({initial: 4, maximum: 4, shared: true})};
const first = load('shared.wasm', {env}), second = load('shared.wasm', {env});
eq([first.run(), first.run()], [217, 217]);
second.__wasm_init_tls(second.__heap_base.value);
eq([second.run(), first.run()], [215, 216]);
END
