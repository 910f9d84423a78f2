# --decode gives a compiler's lines as llvm-dwarfdump reads them, and frames of one depth from each kind of unwind data.
source "$ACCEPTANCE/support/program.bash"
cat >unit.c <<'END'
int outside(char *);
int unused(int n) { return outside(0) + n; }
int deep(int n) {
  char room[2000];
  int first = outside(room);
  return outside(room + n) + first;
}
END
echo 'int outside(char *p) { return 0; }' >outside.c

# decodes FILE [TABLE]: the lines are the same, and deep's frame in that table takes its room and gives all of it back.
decodes() {
  exits 0 "$DOWNHAUL" dump "$1" --decode --json
  json out.txt '[.lines[] | select(.function == "deep") | .file, .rows[0].offset] | join(" ")' 'unit.c 0'
  same "$(jq -r '.lines[] | select(.function == "deep").rows[] | "\(.line):\(.column // 0)"' out.txt)" "$(
    llvm-dwarfdump --debug-line "$1" | awk '/^0x/ && !/end_sequence/ && $2 != 2 { print $2 ":" $3 }'
  )"
  [[ -z ${2-} ]] || frame "$@"
}
frame() {
  exits 0 "$DOWNHAUL" dump "$1" --decode --json
  jq --arg table "$2" '.frames[] | select(.function == "deep" and .table == $table)' out.txt >frame.json
  json frame.json 'def moved: map(.grow // .shrink // .bytes // 0) | add; (.prologue | moved) as $depth
    | [$depth > 2000 and $depth < 2100, all(.epilogues[]; .steps | moved == $depth), .beyond]' '[true,true,null]'
  exits 0 "$DOWNHAUL" dump "$1" --decode
  has out.txt "frame of deep in $2" 'save registers='
}
compile() {
  clang --target="$1" -O1 -gdwarf -ffunction-sections -fomit-frame-pointer -fno-stack-protector "${@:2}" -c unit.c
  clang --target="$1" -O1 -c outside.c
}

for arch in x86_64 aarch64 riscv64; do
  compile $arch-linux-gnu -fPIC -gz -fasynchronous-unwind-tables
  decodes unit.o .eh_frame
  ld.lld -shared --gc-sections --compress-debug-sections=zstd --version-script <(echo '{ global: deep; local: *; };') \
    unit.o outside.o -o image
  decodes image .eh_frame
  lacks out.txt 'lines of unused'
done
compile x86_64-linux-gnu -fno-asynchronous-unwind-tables
decodes unit.o .debug_frame

for arch in x86_64 aarch64; do
  compile $arch-pc-windows-msvc
  decodes unit.o .xdata
  lld-link /dll /noentry /noimplib /debug:dwarf /export:deep unit.o outside.o /out:image.dll
  decodes image.dll .xdata
done

compile x86_64-apple-macos13
decodes unit.o __compact_unwind
ld64.lld -arch x86_64 -platform_version macos 13.0 13.0 -dylib unit.o outside.o -o image
frame image __unwind_info
compile arm64-apple-macos13 -femit-dwarf-unwind=always
decodes unit.o .eh_frame

compile wasm32-unknown-unknown
decodes unit.o
wasm-ld --no-entry --export=deep unit.o outside.o -o image
decodes image
