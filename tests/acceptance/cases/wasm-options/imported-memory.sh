# Zeroed variables are zero in an imported memory that has been used, with bulk memory instructions or without.
source "$ACCEPTANCE/support/wasm.bash"

echo 'int zeroed[30000], set = 5; int sum(void) { return zeroed[0] + zeroed[29999] + set; }' >a.c
for cpu in mvp generic; do
  bare_cc -mcpu=$cpu a.c
  "$LD_WASM" --no-entry a.o --export=sum --import-memory=js,bytes --export-memory=same -o $cpu.wasm
done
in_node <<'END'
for (const file of ['mvp.wasm', 'generic.wasm']) {
  const bytes = new WebAssembly.Memory({initial: 4});
  new Uint8Array(bytes.buffer).fill(0xff);
  const m = load(file, {js: {bytes}});
  eq([m.sum(), m.same === bytes], [5, true]);
}
ok(fs.statSync('generic.wasm').size < 1000);
END
wasm-validate --disable-bulk-memory mvp.wasm
