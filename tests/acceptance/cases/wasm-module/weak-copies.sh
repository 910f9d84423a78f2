# The kept copy of a weak variable is as aligned as any, and a weak definition does not keep an earlier member out.
source "$ACCEPTANCE/support/wasm.bash"
echo 'char odd = 1; extern char value[]; int which(void); int run(void) { return odd + value[0] + which(); }' >main.c
echo '__attribute__((weak)) char value[3] = {1}; __attribute__((weak)) int which(void) { return 0; }' >loose.c
echo '__attribute__((weak)) _Alignas(256) char value[3] = {1};' >strict.c
echo 'int which(void) { return 40; }' >strong.c
bare_cc ./*.c
llvm-ar rcs libstrong.a strong.o
for linker in wasm-ld "$LD_WASM"; do
  "$linker" --no-entry --export=run --export=value main.o libstrong.a loose.o strict.o -o early.wasm
  "$linker" --no-entry --export=run main.o loose.o libstrong.a -o late.wasm
  in_node <<<"eq([load('early.wasm').run(), load('late.wasm').run()], [42, 2])"
done
in_node <<<"eq(load('early.wasm').value.value % 256, 0)"

echo 'no offset makes an absent thread-local null in every thread' >&2
echo '__attribute__((weak)) extern _Thread_local int absent; int *where(void) { return &absent; }' >absent.c
bare_cc -matomics -mbulk-memory absent.c
exits 1 "$LD_WASM" --no-entry --export=where --shared-memory absent.o
has err.txt 'absent is a thread-local that nothing defines'
