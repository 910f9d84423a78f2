# With no -arch, the inputs settle the architecture before a slice is chosen or a neutral object is lowered.
source "$ACCEPTANCE/support/macho.bash"
source "$ACCEPTANCE/support/neutral.bash"
echo 'int both(void) { return 1; }' >both.c
echo 'int both(void); int ask(void) { return both(); }' >ask.c
for t in $ARCHS; do
  target $t
  compile both.c ask.c
  mv both.o "$ARCH.o"
done
llvm-lipo -create arm64.o x86_64.o -output both.o
llvm-ar rcs libask.a ask.o
demo x86_64
for inputs in 'both.o ask.o' 'libask.a both.o -u _ask' 'both.o demo.json' demo.json; do
  # shellcheck disable=SC2086
  "$LD_DARWIN" -dylib $inputs -o lib.dylib
  same "$(llvm-lipo -archs lib.dylib | xargs)" x86_64
done
clang -target i386-apple-macos10.13 -c both.c -o old.o
exits 2 "$LD_DARWIN" -dylib old.o
has err.txt 'old\.o.*x86_64'

# A stub for one architecture settles it too.
"$DOWNHAUL" link demo.json -t darwin-x86_64 -k shared -o libdemo.dylib --interface libdemo.tbd
"$LD_DARWIN" -dylib both.o libdemo.tbd -o lib.dylib
same "$(llvm-lipo -archs lib.dylib | xargs)" x86_64
