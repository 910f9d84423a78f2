# An ELF image is bound at load, with its slots read-only; --no-undefined and --bind-local decide what may answer a library's calls.
source "$ACCEPTANCE/support/exports.bash"
echo 'int which(void) { return 1; } int ask(void) { return which(); }' >lib.c
echo 'int ask(void); int which(void) { return 2; } int main(void) { return ask(); }' >main.c
echo 'int nowhere(void); int never(void) { return nowhere(); }' >loose.c
echo 'int abs(int); extern int maybe __attribute__((weak)); int size(void) { return abs(-3) + !!&maybe; }' >tight.c
gcc -fPIC -fno-builtin -c lib.c loose.c tight.c
linux lib.o -k shared -o lib.so
gcc main.c lib.so -Wl,-rpath,'$ORIGIN' -o main
exits 2 ./main

# No slot that the loader fills stays writable.
python - <<'END'
import lief
image = lief.ELF.parse('lib.so')
relro = image.get(lief.ELF.Segment.TYPE.GNU_RELRO)
slots = [r.address for r in image.relocations if r.has_symbol and r.symbol.name == 'which']
assert slots and all(0 <= at - relro.virtual_address < relro.virtual_size for at in slots), 'a slot lies outside RELRO'
END
linux lib.o --bind-local -k shared -o lib.so
exits 1 ./main
same "$(answer elf lib.so which)" 1

# A function that nothing defines stops the program at load, though it is never called.
linux lib.o loose.o -k shared -o lib.so
exits 127 ./main
has err.txt nowhere

refused 1 nowhere 'loose\.o' -- linux lib.o loose.o --no-undefined -k shared -o refused.so
absent refused.so
echo '{"schema": "downhaul.object.v1", "arch": "x86_64", "imports": [{"symbol": "abs", "library": "c"}],
  "symbols": [{"name": "abs", "kind": "function"}]}' >imports.json
linux tight.o imports.json --no-undefined --env gnu -k shared -o tight.so
same "$(answer elf tight.so size)" 3

# dyld may replace a dylib's weak function, unless it is bound locally. Its weak variable stays one for the process.
echo '__attribute__((weak)) int which(void) { return 1; } __attribute__((weak)) int count = 2;
  int ask(void) { return which() + count; }' >weak.c
cc_for macho weak.c
bound() { library_for macho lib.dylib weak.o "$@"; llvm-objdump --macho --chained-fixups lib.dylib >bound.txt; }
bound
has bound.txt _which _count
bound --bind-local
has bound.txt _count
lacks bound.txt _which
macho-check lib.dylib
