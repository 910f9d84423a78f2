# zlib, optimised and lifted from COFF, Mach-O and wasm, works and keeps its lines and nearly all its variables.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/exports.bash"
check() {
  echo "format $1" >&2
  local objects; objects=$(zlib_from "${@:2}")
  lift_all "$objects"/*.o
  library_for "$1" native.dll "$objects"/*.o --export round_trip --no-gc-sections
  library_for "$1" lifted.dll lifted/*.json --export round_trip --no-gc-sections
  same "$(answer "$1" lifted.dll round_trip)" 42
  same_lines native.dll lifted.dll "$objects"/*.o
  keeps_variables native.dll lifted.dll
}
check coff mingw x86_64-w64-mingw32-gcc
check macho macos-arm64 clang --target=arm64-apple-macos13.0
check wasm wasm clang --target=wasm32-unknown-unknown
