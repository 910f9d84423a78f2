# Sourced by the cases of --debug-file.
source "$ACCEPTANCE/support/exports.bash"
source "$ACCEPTANCE/support/release.bash"

# box_source [SIDE]: writes box.c, whose run() returns 42 through area(); line 4 is the first of area's body.
box_source() {
  cat >box.c <<END
struct Box { ${1:-int} width; int height; struct Box *next; };
struct Box origin = {6, 7};
int area(struct Box *box, int scale) {
  int surface = box->width * box->height;
  return surface * scale;
}
int run(void) { return area(&origin, 1); }
END
}

# The kinds of debug file that hold DWARF: the format, the compiler's flag, the library and its debug file.
DWARF_KINDS=('elf -gdwarf box.so box.so.debug' 'macho -gdwarf box.dylib box.dylib.dSYM'
  'coff -gdwarf box.dll box.dll.debug' 'wasm -gdwarf box.wasm box.debug.wasm')

# split_box FORMAT FLAG LIBRARY DEBUG_FILE [ARG]...: compiles box.c and links it; no object is left for a debugger to find.
split_box() {
  local status=0 flags=(-g "$2")
  [[ $1 != elf ]] || flags+=(-fPIC)
  cc_for "$1" "${flags[@]}" box.c -o box.o
  library_for "$1" "$3" box.o --export run --export area --export origin --debug-file "${@:4}" || status=$?
  rm box.o
  return $status
}

# moved FILE...: moves them to a new folder, and goes there.
moved() { local dir; dir=$(mktemp -d -p .); mv "$@" "$dir"; cd "$dir"; }

# ask_lldb IMAGE COMMAND...: the answers are left in lldb.txt.
ask_lldb() {
  local command args=()
  for command in "${@:2}"; do args+=(-o "$command"); done
  lldb -x -b "${args[@]}" "$1" >lldb.txt 2>&1 || fail "$(<lldb.txt)"
}
