# Every format gets a build id that follows its contents, unless told not to; --strip leaves out debug information, or the symbols too.
source "$ACCEPTANCE/support/exports.bash"
source "$ACCEPTANCE/support/release.bash"
echo '__attribute__((noinline)) static int inner_helper(volatile int local_count) { return local_count + N; }
  int run(void) { return inner_helper(40); }' >lib.c
for format in elf coff macho wasm; do
  echo "format $format" >&2
  make() { library_for $format lib.dll lib.o --export run "$@"; }
  cc_for $format -gdwarf -DN=3 lib.c -o lib.o
  make
  other=$(build_id $format lib.dll)
  cc_for $format -gdwarf -DN=2 lib.c -o lib.o
  make
  id=$(build_id $format lib.dll)
  [[ -n $id && $id != "$other" ]] || fail "two libraries have the ids '$id' and '$other'"
  mv lib.dll default
  make --build-id hash
  cmp default lib.dll
  has lib.dll local_count inner_helper

  make --build-id none
  same "$(build_id $format lib.dll)" ''

  make --strip debug
  lacks lib.dll local_count 'debug_(info|line)'
  llvm-nm lib.dll >symbols.txt
  has symbols.txt inner_helper

  make --strip all
  lacks lib.dll local_count inner_helper
  [[ -n $(build_id $format lib.dll) ]] || fail 'stripping took the id'
  same "$(answer $format lib.dll run)" 42
done

# Firmware has an id only if it asks, and a flat image then holds the note.
echo 'int _start(void) { return N; }' >boot.c
for n in 1 2; do
  cc_for elf -DN=$n boot.c
  bare boot.o -o boot.elf
  same "$(build_id elf boot.elf)" ''
  bare boot.o -o boot.elf --build-id hash
  [[ $(build_id elf boot.elf) =~ ^[0-9a-f]{40}$ ]] || fail 'the firmware has no id'
  bare boot.o -o plain.bin --format flat
  lacks plain.bin GNU
  bare boot.o -o boot.bin --format flat --build-id hash
  python -c 'print(open("boot.bin", "rb").read().split(b"GNU\0")[1][:20].hex())' >>ids.txt
done
lacks ids.txt '^0*$'
same "$(sort -u ids.txt | wc -l)" 2

# An ELF object can lose its debug information, though not its symbols.
linux "$ACCEPTANCE/support/neutral-x86_64.json" -k object -o whole.o
has whole.o debug_info
exits 0 linux "$ACCEPTANCE/support/neutral-x86_64.json" -k object -o stripped.o --strip debug
lacks err.txt .
lacks stripped.o debug_info
