# An object's own debug link does not hide the image's, and CodeView that the debug file cannot hold draws a warning.
source "$ACCEPTANCE/support/debug-file.bash"
box_source
echo stale >stale.debug
printf '\013stale.debug' >stale.name
for kind in "${DWARF_KINDS[@]}"; do
  read -r format flag library debug <<<"$kind"
  [[ $format != macho ]] || continue
  flags=(-g "$flag")
  [[ $format != elf ]] || flags+=(-fPIC)
  cc_for "$format" "${flags[@]}" box.c -o box.o
  case $format in
    wasm) llvm-objcopy --add-section external_debug_info=stale.name box.o ;;
    *) llvm-objcopy --add-gnu-debuglink=stale.debug box.o ;;
  esac
  exits 0 library_for "$format" "$library" box.o --export run --debug-file "$debug"
  lacks err.txt warning
  lacks "$library" 'stale\.debug'
  "$DOWNHAUL" header "$library" >made.h
  has made.h 'int run\(void\);'
done

cc_for coff -g -gcodeview box.c -o box.o
exits 0 library_for coff box.dll box.o --export run --debug-file box.dll.debug
has err.txt 'box\.o.*CodeView.*\.pdb'
cc_for coff box.c -o box.o
exits 0 library_for coff box.dll box.o --export run --debug-file box.dll.debug
lacks err.txt warning
