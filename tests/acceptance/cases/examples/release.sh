# The example's compatible release passes its check on four formats and its breaking one fails; a 1.0 client runs on 1.1.
source "$ACCEPTANCE/support/program.bash"
source "$ACCEPTANCE/support/pe.bash"
type clang
example=$ACCEPTANCE/../../examples/release
exits 0 "$example/run" .
same "$(<out.txt)" "$(printf '1.0 to 1.1 on %s: passes\n' elf macho pe wasm; printf '1.1 to 1.2 on %s: fails\n' elf macho pe wasm)
a client of 1.0, on 1.1: 7 44
a client of 1.1, on 1.1: 7 255"
for library in elf/libtally.so macho/libtally.dylib pe/tally.dll wasm/tally.wasm; do
  "$DOWNHAUL" exports "1.1/$library" --json >exports.json
  json exports.json '[.exports[].name] | sort | join(" ")' 'tally_add tally_open tally_overflows tally_read'
  has "1.1/${library%/*}/differences.txt" tally_overflows
  has "1.2/${library%/*}/differences.txt" TALLY_SLOTS
  lacks "1.1/${library%/*}/tally.h" 'int overflows'
done

x86_64-w64-mingw32-gcc "$example/client.c" -I1.0/pe 1.0/pe/tally.lib -o client.exe
cp 1.1/pe/tally.dll .
under_wine wine client.exe
same "$(<out.txt)" '7 255'
