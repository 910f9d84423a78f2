# Archives may lack an index and hold other files; inputs that cannot link are named; no thread count changes a byte.
source "$ACCEPTANCE/support/wasm.bash"

echo 'const char *word(void); const char *run(void) { return word() + sizeof "text"; }' >a.c
echo 'const char *word(void) { return "text, and more"; }' >b.c
echo 'not an object' >notes.txt
bare_cc -g a.c b.c
clang -c b.c -o native.o
bare_cc -flto b.c -o bitcode.o
clang --target=wasm64-unknown-unknown -c b.c -o wide.o
llvm-ar rcS mixed.a notes.txt native.o b.o
link() { "$LD_WASM" --no-entry a.o --export=run "$@"; }
link mixed.a --threads=1 --build-id -Map=map.txt -o one.wasm
link mixed.a --threads=3 --build-id -o three.wasm
cmp one.wasm three.wasm
has map.txt 'mixed\.a\(b\.o\):\(word\)' '\.rodata'

refused() { exits "$1" link "$2" -o one.wasm; has err.txt "$2" "$3"; cmp one.wasm three.wasm; }
head -c 200 b.o >cut.o
refused 1 cut.o damaged
refused 1 native.o ELF
refused 1 three.wasm 'linked module'
refused 2 bitcode.o -flto
refused 2 wide.o wasm64
