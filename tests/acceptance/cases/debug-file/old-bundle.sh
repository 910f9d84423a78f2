# A bundle replaces an old one whole, but never another folder, an input or a product.
source "$ACCEPTANCE/support/debug-file.bash"
box_source
cc_for macho -g box.c -o box.o
library_for macho old.dylib box.o --debug-file box.dSYM
library_for macho 'a&b.dylib' box.o --debug-file box.dSYM/
same "$(find box.dSYM -type f | sort | paste -sd' ')" 'box.dSYM/Contents/Info.plist box.dSYM/Contents/Resources/DWARF/a&b.dylib'
has box.dSYM/Contents/Info.plist 'a&amp;b'

mkdir -p work Box.app/Contents/MacOS
echo mine >work/notes.txt
cp box.o box.dSYM/Contents/kept.o
before=$(snapshot work; snapshot box.dSYM)
refused 1 'not a \.dSYM bundle' -- library_for macho new.dylib box.o --debug-file work
refused 1 'not a \.dSYM bundle' -- library_for macho new.dylib box.o --debug-file Box.app
refused 1 'holds an input' -- library_for macho new.dylib box.dSYM/Contents/kept.o --debug-file box.dSYM
refused 1 'lies in a bundle' -- library_for macho box.dSYM/new.dylib box.o --debug-file box.dSYM
# The image is refused only as it is renamed, when the new bundle is already in place.
refused 3 . -- library_for macho "$(printf 'n%.0s' {1..200})/" box.o --debug-file box.dSYM
same "$(snapshot work; snapshot box.dSYM; find . -name '.downhaul-*')" "$before"
absent new.dylib
