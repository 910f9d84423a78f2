# One list of exports, stated once, gives the same names from ELF, Mach-O, PE and wasm, by each format's own reader.
cat >lib.c <<'END'
#ifndef _WIN32
#pragma GCC visibility push(hidden)
#endif
int counter = 1;
int internal(void) { return counter; }
int answer(void) { return internal() + 41; }
END
printf 'EXPORTS\n  answer @7\n  reply=answer\n  counter DATA\n' >lib.def
# library TRIPLE TARGET KIND OUTPUT [FLAG]...
library() {
  clang -target "$1" "${@:5}" -c lib.c
  "$DOWNHAUL" link lib.o --def lib.def -t "$2" -k "$3" -o "$4"
}
lists() { same "$(sort | xargs)" 'answer counter reply'; }

library x86_64-linux-gnu linux-x86_64 shared lib.so -fPIC
llvm-nm -D --defined-only --just-symbol-name lib.so | lists
library arm64-apple-macos13 darwin-aarch64 shared lib.dylib
llvm-objdump --macho --exports-trie lib.dylib | sed -n 's/^0x[^ ]* *_//p' | lists
library x86_64-pc-windows-msvc windows-x86_64 shared lib.dll
llvm-readobj --coff-exports lib.dll | sed -n 's/^  Name: //p' | lists
library wasm32 freestanding-wasm32 module lib.wasm
wasm-objdump -x -j Export lib.wasm | sed -En '/ memory\[/d; s/.*-> "(.*)"$/\1/p' | lists
