# `header` and `diff` read the file that .gnu_debuglink names if its checksum matches, and otherwise name it.
source "$ACCEPTANCE/support/program.bash"
# release FOLDER TYPE COMPILER-PREFIX
release() {
  mkdir -p "$1/.debug"
  "$3-gcc" -g -fPIC -shared -nostdlib -Wl,-e,0 -xc - -o "$1/lib.dll" <<<"$2 scale(int n) { return n; }"
  "$3-objcopy" --only-keep-debug "$1/lib.dll" "$1/lib.debug"
  "$3-objcopy" --strip-debug --add-gnu-debuglink="$1/lib.debug" "$1/lib.dll"
}
for tools in x86_64-linux-gnu x86_64-w64-mingw32; do
  release old long $tools
  release new short $tools
  admits old/lib.dll scale
  has made.h '^long scale\(int n\);'
  exits 1 "$DOWNHAUL" diff old/lib.dll new/lib.dll --exit-code
  has out.txt '\+ short scale'
done

for input in lib.dll lib.debug; do
  cp old/$input kept
  exits 1 "$DOWNHAUL" header old/lib.dll -o old/$input
  cmp old/$input kept
done

mv old/lib.debug old/.debug
ln -s old/lib.dll link.dll
admits link.dll scale

mv new/lib.debug old/.debug
exits 0 "$DOWNHAUL" header old/lib.dll
has err.txt "warning: .*lib\.debug.*another build's"
lacks out.txt 'scale\('
exits 0 "$DOWNHAUL" diff old/lib.dll new/lib.dll
has err.txt 'new library has no types.*lib\.debug, which is not beside it'
