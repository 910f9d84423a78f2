# A Mach-O image's DWARF moves to a .dSYM bundle with its UUID, and a wasm module's to a module that it names; LLVM's tools find both.
source "$ACCEPTANCE/support/debug-file.bash"
box_source
(
  split_box macho -gdwarf box.dylib box.dylib.dSYM
  moved box.dylib box.dylib.dSYM
  lacks box.dylib surface __DWARF
  same "$(answer macho box.dylib run)" 42
  same "$(python -c 'import plistlib, sys; print(plistlib.load(sys.stdin.buffer, fmt=plistlib.FMT_XML)["CFBundlePackageType"])' \
    <box.dylib.dSYM/Contents/Info.plist)" dSYM
  macho-check box.dylib
  verified box.dylib.dSYM
  same "$(build_id macho box.dylib.dSYM/Contents/Resources/DWARF/box.dylib)" "$(build_id macho box.dylib | grep .)"
  at=0x$(llvm-nm box.dylib | awk '$3 == "_area" { print $1 }')
  same "$(llvm-symbolizer --obj=box.dylib --basenames --functions=short --output-style=GNU "$at" | paste -sd' ')" 'area box.c:3'
  # Off a Mac, lldb must be shown the bundle; it still checks the UUID.
  ask_lldb box.dylib 'target symbols add box.dylib.dSYM/Contents/Resources/DWARF/box.dylib' \
    'breakpoint set -f box.c -l 5' 'target variable origin' "image lookup -v -a $((at + 24))"
  has lldb.txt '`area \+ [0-9]+ at box\.c:5' 'width = 6' 'name = "surface", type = "int"'
)
split_box wasm -gdwarf box.wasm box.debug.wasm
moved box.wasm box.debug.wasm
lacks box.wasm surface '\.debug_info'
same "$(answer wasm box.wasm run)" 42
wasm_section box.wasm external_debug_info | cmp - <(printf '\016box.debug.wasm')
llvm-dwarfdump --name=surface box.debug.wasm >dwarf.txt
has dwarf.txt DW_TAG_variable
ask_lldb box.wasm 'breakpoint set -f box.c -l 5' 'image lookup -t Box'
has lldb.txt '`area \+ [0-9]+ at box\.c:5' 'int height;'
