# zlib, optimised by each compiler for each architecture and lifted, works and keeps its lines and nearly all its variables.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/exports.bash"
source "$ACCEPTANCE/support/cross.bash"
# check TARGET KEY COMPILER...: leaves lifted.lib.
check() {
  echo "compiler $2" >&2
  local objects; objects=$(zlib_from "${@:2}")
  lift_all "$objects"/*.o
  "$DOWNHAUL" link "$objects"/*.o -t "$1" -k shared --export round_trip --no-gc-sections -o native.lib
  "$DOWNHAUL" link lifted/*.json -t "$1" -k shared --export round_trip --no-gc-sections -o lifted.lib
  same_lines native.lib lifted.lib "$objects"/*.o
  keeps_variables native.lib lifted.lib
}
echo 'int round_trip(void); int main(void) { return round_trip(); }' >main.c
for arch in x86_64 aarch64 riscv64; do
  # A link shortens RISC-V's calls unless they are lifted, and the lines could not be compared.
  flags=(-fPIC); [[ $arch != riscv64 ]] || flags+=(-mno-relax)
  for compiler in "$arch-linux-gnu-gcc" "clang --target=$arch-linux-gnu"; do
    check linux-$arch "${compiler%% *}-$arch" $compiler "${flags[@]}"
    cross main.c ./lifted.lib -Wl,-rpath,'$ORIGIN' -o main
    if [[ $arch == x86_64 ]]; then exits 42 ./main; else exits 42 emulated ./main; fi
  done
done
check darwin-x86_64 macos-x86_64 clang --target=x86_64-apple-macos13.0
same "$(answer macho lifted.lib round_trip)" 42
check windows-x86_64 msvc clang --target=x86_64-pc-windows-msvc -gdwarf -mno-stack-arg-probe
cp lifted.lib lifted.dll
same "$(answer coff lifted.dll round_trip)" 42
check windows-aarch64 msvc-aarch64 clang --target=aarch64-pc-windows-msvc -gdwarf -mno-stack-arg-probe
