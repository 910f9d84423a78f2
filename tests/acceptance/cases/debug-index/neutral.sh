# Neutral objects get an index, which joins the others' in the image or in its debug file, whatever is folded or compressed.
source "$ACCEPTANCE/support/debug-file.bash"
cat >shapes.cc <<'END'
namespace { struct Hidden { int n; } hidden = {1}; }
namespace deep {
  enum Colour { red };
  typedef long Count;
  struct Shape { Colour colour; Count sides() const; };
  Count Shape::sides() const { return colour + 3; }
  [[gnu::always_inline]] inline int twice(int n) { return 2 * n; }
}
deep::Shape shape;
extern "C" int counted(int step) { static int calls; int local = calls += step; return deep::twice(local) + hidden.n; }
END
printf '%s\n' 'int one(int n) { return n + 1; }' 'int same(int n) { return n + 1; }' 'int dropped(void) { return 0; }' >native.c
printf '%s\n' '.section .profile_map, ""' '.fill 4096, 1, 7' '.section .note.GNU-stack, ""' >notes.s
verified() {
  llvm-dwarfdump --debug-names "$1" >names.txt
  same "$(grep -c '^Name Index' names.txt)" 1
  llvm-dwarfdump --verify "$1" >verify.txt || fail "$(tail verify.txt)"
}
link() {
  "$DOWNHAUL" link shapes.json native.o notes.o -t "linux-$arch" -k shared -o lib.so --debug-names \
    --export counted --export shape --export one --export same --export-scope listed "$@"
}

for arch in riscv64 aarch64 x86_64; do
  clang++ --target=$arch-linux-gnu -g -fPIC -c shapes.cc
  "$DOWNHAUL" lift shapes.o -o shapes.json
  clang --target=$arch-linux-gnu -gdwarf-5 -gpubnames -ffunction-sections -fPIC -c native.c notes.s -w
  link
  verified lib.so
  has names.txt 'CU count: 2' '"counted"' '"calls"' '"twice"' '"Shape"' '"\(anonymous namespace\)"' '"one"'
  lacks names.txt '"local"' '"step"' '"colour"'
done

# Other linkers take the index of an object.
"$DOWNHAUL" link shapes.json -t linux-x86_64 -k object -o lowered.o --debug-names
ld.lld -shared --debug-names lowered.o native.o -o lld.so
verified lld.so

link --icf all --strip all --debug-file lib.debug --compress-debug-sections zlib --compress-sections '.profile_*=zstd:19'
for file in lib.so lib.debug; do readelf -tW $file | tr -d '\n' | sed 's/\[ *[0-9]*\] /\n/g' >$file.txt; done
has lib.so.txt '^\.profile_map .*ZSTD'
lacks lib.so.txt debug_names
has lib.debug.txt '^\.debug_names .*ZLIB'
ask_lldb lib.so 'breakpoint set -n counted' 'breakpoint set -n twice' 'breakpoint set -n one' 'target variable shape'
has lldb.txt 'counted.* at shapes.cc:10' 'twice.* at shapes.cc:7' 'at native.c:' 'colour = red'

link --strip debug
readelf -SW lib.so >sections.txt
lacks sections.txt debug_names
exits 1 link --compress-sections .debug_info=zlib:10
has err.txt 'compress-sections .debug_info=zlib:10: expected'
