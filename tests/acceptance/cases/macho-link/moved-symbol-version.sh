# Where the objects alone state the oldest macOS, that version also decides which library a moved symbol is taken from.
source "$ACCEPTANCE/support/macho.bash"
cat >libnew.tbd <<'END'
--- !tapi-tbd
tbd-version: 4
targets: [ x86_64-macos ]
install-name: /usr/lib/libnew.dylib
exports:
  - targets: [ x86_64-macos ]
    symbols: [ '$ld$previous$/usr/lib/libold.dylib$$1$10.9$11.0$_moved$', _moved ]
...
END
echo 'int moved(void); int main(void) { return moved(); }' >main.c
target x86_64-10.15
compile main.c
"$LD_DARWIN" -arch x86_64 -syslibroot "$SDK" main.o libnew.tbd -lSystem -o main
llvm-otool -l main >commands.txt
has commands.txt 'minos 10\.15'
llvm-nm -mu main >imports.txt
has imports.txt '_moved \(from libold\)'

echo 'also where only a member of an archive states it' >&2
llvm-ar rcs libmain.a main.o
"$DOWNHAUL" link libmain.a libnew.tbd -t darwin-x86_64 -k bin -o main
llvm-nm -mu main >imports.txt
has imports.txt '_moved \(from libold\)'
