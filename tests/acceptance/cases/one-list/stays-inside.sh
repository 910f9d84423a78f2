# What the list leaves out cannot be replaced by a client, and is dropped if nothing uses it. What it names is unchanged.
source "$ACCEPTANCE/support/exports.bash"
export LD_LIBRARY_PATH=.
echo 'int helper(void) { return 40; } int spare(void) { return 7; } int seal(void) { return helper() + 2; }' >lib.c
echo 'int helper(void) { return 0; } int seal(void); int main(void) { return seal(); }' >main.c
printf '%s\n' EXPORTS seal >lib.def
cc_for elf -fPIC -ffunction-sections lib.c
library_for elf libfoo.so lib.o --def lib.def
gcc main.c ./libfoo.so -rdynamic -o main
exits 42 ./main
cc_for macho lib.c -o macho.o
library_for macho libfoo.dylib macho.o --def lib.def
for library in libfoo.so libfoo.dylib; do
  llvm-nm $library >symbols.txt
  has symbols.txt ' t _?helper$'
  lacks symbols.txt spare
done

library_for elf libfoo.so lib.o --def lib.def --export-scope visible
gcc main.c ./libfoo.so -rdynamic -o main
exits 2 ./main

cc_for elf -fPIC -fvisibility=protected lib.c -o protected.o
library_for elf libfoo.so protected.o --def lib.def
readelf --dyn-syms libfoo.so >symbols.txt
has symbols.txt 'PROTECTED .* seal$'

echo 'int seal(void); int main(void) { return seal(); }' | gcc -B"$LD_DIR" -x c - -x none lib.o -rdynamic -Wl,--def,lib.def -o main
same "$(versioned_names main)" seal
exits 42 ./main
