# A library takes no name from standard output. On ELF its clients record its file's name; elsewhere it needs one.
source "$ACCEPTANCE/support/products.bash"
objects
echo 'int add(int); int main(void) { return add(0); }' >main.c
for path in - /dev/stdout /dev/fd/1; do
  linux elf.o -k shared -o $path >libadd.so
  gcc main.c -L. -ladd -o main
  LD_LIBRARY_PATH=. exits 5 ./main
  refused 1 --name -- "$DOWNHAUL" link macho.o -t darwin-aarch64 -k shared -o $path
  refused 1 --name -- "$DOWNHAUL" link coff.o -t windows-x86_64 -k shared -o $path
  refused 1 -install_name -- "$LD_DARWIN" -dylib macho.o -o $path
done
"$DOWNHAUL" link macho.o -t darwin-aarch64 -k shared --name @rpath/libadd.dylib -o - >piped
"$DOWNHAUL" link macho.o -t darwin-aarch64 -k shared -o libadd.dylib
same "$(llvm-objdump --macho --dylib-id piped | tail -n 1)" @rpath/libadd.dylib
