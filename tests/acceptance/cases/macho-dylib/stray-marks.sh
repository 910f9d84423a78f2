# A comma, a quote or an invisible character in a list of symbols never changes the exports in silence, nor does an empty list.
source "$ACCEPTANCE/support/macho.bash"
echo 'int api_open, api_close, secret, odd __asm__("_a, b");' >lib.c
compile lib.c
for line in '_secret,' '_api_open _secret' "'_secret'" '"_api_*"' '_api_*;' '\xe2\x80\x9c_secret\xe2\x80\x9d' '_secret\xe2\x80\x8b'; do
  printf '# names\n%b\n' "$line" >list
  for option in -exported_symbols_list -unexported_symbols_list; do
    exits 1 darwin_ld -dylib lib.o $option list
    has err.txt 'list:2: a stray mark'
  done
done
printf '\xc2\xa0_secret\xc2\xa0\n_a, b\n-[Absent method]\n' >list
dylib lib.dylib lib.o -unexported_symbols_list list
exports lib.dylib _api_open _api_close

: >empty
for option in -exported_symbols_list -unexported_symbols_list; do
  exits 0 darwin_ld -dylib lib.o $option empty
  has err.txt 'empty: this list of symbols is empty'
done
dylib lib.dylib lib.o -exported_symbols_list /dev/null -fatal_warnings
exports lib.dylib
: >empty.tbd
exits 1 darwin_ld -dylib lib.o empty.tbd
has err.txt 'empty\.tbd'
