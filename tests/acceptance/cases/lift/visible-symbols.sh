# A lifted object's exports are as weak as the visible symbols that they were: scripts hide them, programs drop them, and the loader replaces them.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/exports.bash"
echo 'int door(void) { return 1; } int spare(void) { return 2; } int table[4] = {1};' >a.c
echo 'int door(void); int run(void) { return 40 + door(); }' >b.c
echo 'int run(void); int main(void) { return run(); }' >main.c
gcc -O1 -fPIC -ffunction-sections -fdata-sections -c a.c b.c main.c
lift_all a.o b.o main.o
same "$(jq -c '[.exports[].symbol] | sort' lifted/a.json)" '["door","spare","table"]'
echo '{ global: run; local: *; };' >run.map
gcc -B"$LD_DIR" -shared lifted/{a,b}.json -Wl,--version-script=run.map -o hidden.so
same "$(llvm-nm -Dj --defined-only hidden.so)" run

"$DOWNHAUL" link lifted/a.json -t linux-x86_64 -k object -o lowered.o
for input in lifted/a.json lowered.o; do
  gcc -B"$LD_DIR" "$input" lifted/{b,main}.json -Wl,--gc-sections -o main
  exits 41 ./main
  llvm-nm main >all.txt
  lacks all.txt ' spare$' ' table$'
  same "$(llvm-nm -Dj --defined-only main)" ''
done

gcc -B"$LD_DIR" -shared lifted/{a,b}.json -o libopen.so
gcc main.o -x c - -x none libopen.so -Wl,-rpath,'$ORIGIN' -o main <<<'int door(void) { return 2; }'
exits 42 ./main

clang --target=arm64-apple-macos13 -O1 -c a.c b.c
lift_all a.o b.o
for scope in visible listed; do
  library_for macho native.dylib a.o b.o --export-scope $scope --export run
  library_for macho lifted.dylib lifted/*.json --export-scope $scope --export run
  same "$(llvm-nm -gj --defined-only lifted.dylib)" "$(llvm-nm -gj --defined-only native.dylib)"
done
