# An object's own globals and tables are numbered after imported ones, and the function table may be the host's.
source "$ACCEPTANCE/support/wasm.bash"

cat >a.s <<'END'
.globaltype step, i32, immutable
.globaltype count, i32
.globl count
count:
.tabletype things, externref
.globl bump
bump:
  .functype bump () -> (i32)
  global.get count
  global.get step
  i32.add
  global.set count
  table.size things
  end_function
END
echo 'static int one(void) { return 1; } int (*volatile pointer)(void) = one; int run(void) { return pointer(); }' >b.c
bare_cc a.s b.c
bare_cc -mcpu=mvp b.c -o mvp.o
"$LD_WASM" --no-entry a.o b.o --export={bump,count,run} --allow-undefined -o both.wasm
"$LD_WASM" --no-entry b.o --export=run --import-table --table-base=5 -o hosted.wasm
"$LD_WASM" --no-entry b.o --export={run,pointer} --table-base=0 -o unstated.wasm
in_node <<'END'
const m = load('both.wasm', {env: {step: 4, things: new WebAssembly.Table({element: 'externref', initial: 3})}});
eq([m.bump(), m.bump(), m.count.value, m.run()], [3, 3, 8, 1]);
const unstated = load('unstated.wasm');
eq(i32(unstated.memory, unstated.pointer.value), 1);
const table = new WebAssembly.Table({element: 'anyfunc', initial: 9});
eq([load('hosted.wasm', {env: {__indirect_function_table: table}}).run(), table.get(4), table.get(5)()], [1, null, 1]);
END
exits 1 "$LD_WASM" --no-entry a.o mvp.o --export={bump,run} --allow-undefined -o bad.wasm
has err.txt 'mvp\.o'
