# The debug map that `ld -r` left in an object is carried into the image, so lldb still finds its lines.
source "$ACCEPTANCE/support/macho.bash"
printf 'int first(void) {\n  return 40;\n}\n' >first.c
printf 'int second(void) {\n  return 2;\n}\n' >second.c
compile -g -O0 first.c second.c
"$CACHE/apple/bin/arm64-apple-darwin20.0.0-ld" -r -arch arm64 -platform_version macos 13.0 13.0 first.o second.o -o both.o
darwin_ld -dylib -o libboth.dylib both.o
debugger libboth.dylib 'breakpoint set -n second'
has lldb.txt 'second.c:2'

echo 'less what is stripped' >&2
darwin_ld -dylib -o libboth.dylib both.o -dead_strip -exported_symbol _second
llvm-nm -ap libboth.dylib >nm.txt
has nm.txt "^$(address libboth.dylib _second | cut -c3-) .* FUN _second"
lacks nm.txt _first
exits 0 dsymutil libboth.dylib
verified libboth.dylib.dSYM

echo 'downhaul link does so too, or says why it cannot' >&2
"$DOWNHAUL" link both.o -t darwin-aarch64 -k shared -o libown.dylib
debugger libown.dylib 'breakpoint set -n second'
has lldb.txt 'second.c:2'
echo 'int third;' >third.c
compile -g third.c
exits 0 "$DOWNHAUL" link both.o third.o -t darwin-aarch64 -k shared -o libown.dylib
has err.txt 'both\.o: ld -r'
