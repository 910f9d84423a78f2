# The debug information of a weak function that lost claims none of the winner's code.
source "$ACCEPTANCE/support/wasm.bash"

echo '__attribute__((weak)) int hook(int x) { return x * x + x * 3 + 7; } int run(int x) { return hook(x); }' >weak.c
printf '%s\n' 'int hook(int x) {' '  return 100 / x;' '}' >strong.c
for version in 4 5; do
  bare_cc -gdwarf-$version weak.c strong.c
  "$LD_WASM" --no-entry weak.o strong.o --export=run -o out.wasm
  verified out.wasm
  same "$(trap_lines out.wasm run 0 | paste -sd,)" 'hook strong.c:2,run weak.c:1'
  same "$(llvm-dwarfdump --name hook out.wasm | grep -c 'dead code')" 1
done
