# On Mach-O, `downhaul link` folds and orders a compiler's functions although it copies their DWARF, which follows them.
source "$ACCEPTANCE/support/macho.bash"
source "$ACCEPTANCE/support/size.bash"
cat >parts.c <<'END'
int sink(int);
__attribute__((visibility("hidden"))) int dropped(int n) { return sink(n) + sink(n * 9); }
int twin_a(int n) { int kept = sink(n); return sink(kept) + kept; }
int twin_b(int n) { int kept = sink(n); return sink(kept) + kept; }
static inline int step(int n) { return n > 5 ? sink(n) * 3 : 1; }
int hot(int n) {
  int total = 0;
  for (int i = 0; i < n; i++) total += step(sink(i));
  return total;
}
END
echo 'int sink(int n) { return n + 1; }' >sink.c
echo hot >order.txt
# story IMAGE FUNCTION: prints, for each of its first bytes, the lines, and which variables have a place.
story() {
  local start at commands=()
  start=$(address "$1" "_$2")
  for at in {0..31}; do commands+=("image lookup -v -a $((start + at))"); done
  debugger "$1" "${commands[@]}"
  sed -En 's/^ *LineEntry:.*(parts\.c.*)/\1/p; s/^ *Variable:.*name = ("\w+").*(DW_OP[^,]*).*/\1 \2/p' lldb.txt
}
for t in $ARCHS; do
  target "$t"
  link() { exits 0 "$DOWNHAUL" link sink.o parts.o -t "darwin-${ARCH/arm64/aarch64}" -k shared -o "$@"; }
  for version in 4 5; do
    compile -O2 -gdwarf-$version parts.c sink.c
    link plain.dylib
    link lib.dylib --icf all --order order.txt
    same "$(<err.txt)" ''
    macho-check lib.dylib
    same "$(folded lib.dylib twin)" twin
    same "$(llvm-nm -nj --defined-only lib.dylib | xargs)" '_hot _sink _twin_a _twin_b'
    story plain.dylib hot >plain.txt
    has plain.txt 'parts\.c:8' '"total" DW_OP'
    story lib.dylib hot | diff plain.txt - >&2
    debugger lib.dylib 'breakpoint set -f parts.c -l 3' 'breakpoint set -f parts.c -l 4' 'breakpoint set -n twin_b'
    same "$(grep -cE '^Breakpoint.*(`twin_[ab]|[0-9] locations)' lldb.txt)" 3

    link ordered.dylib --order order.txt --debug-file ordered.dylib.dSYM
    llvm-dwarfdump --verify ordered.dylib.dSYM >&2
    for place in 'hot parts.c:6' 'twin_b parts.c:4' 'sink sink.c:1'; do
      at=$(address ordered.dylib "_${place% *}")
      same "$(llvm-symbolizer --obj=ordered.dylib --basenames --output-style=GNU "$at" | paste -sd' ')" "$place"
    done
  done
  compile -O2 -gdwarf-2 parts.c
  link lib.dylib --icf all
  has err.txt 'warning: parts\.o: .*DWARF.*folded'
  link lib.dylib --icf all --strip debug
  same "$(folded lib.dylib twin)" twin
done
