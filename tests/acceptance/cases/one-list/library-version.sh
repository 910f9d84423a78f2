# --library-version wins over VERSION, reaches the dylib, its stub and the PE header, and is quiet on the other formats.
source "$ACCEPTANCE/support/exports.bash"
echo 'int seal(void) { return 42; }' >lib.c
printf '%s\n' 'VERSION 1.2.3' EXPORTS seal >lib.def
for format in elf coff macho wasm; do
  cc_for $format lib.c -o $format.o
  exits 0 library_for $format $format.dll $format.o --def lib.def --library-version 4.5.6 --carrier $format.json
  same "$(<err.txt)" ''
  "$DOWNHAUL" verify $format.json
done
llvm-readobj --file-headers coff.dll >pe.txt
has pe.txt 'MajorImageVersion: 4$' 'MinorImageVersion: 5$'
# is DYLIB COMPATIBILITY CURRENT
is() { llvm-objdump --macho --dylibs-used "$1" >dylib.txt; has dylib.txt "compatibility version $2, current version $3\)"; }
is macho.dll 4.5.0 4.5.6

library_for macho libfoo.dylib macho.o --def lib.def --interface libfoo.tbd
echo 'int seal(void); int use(void) { return seal(); }' >client.c
cc_for macho client.c
lld_darwin -dylib client.o libfoo.tbd -o client.dylib
is client.dylib 1.2.0 1.2.3
darwin() { "$LD_DARWIN" -dylib -arch arm64 -platform_version macos 13 13 macho.o -def lib.def -o libfoo.dylib "$@"; }
darwin -compatibility_version 1
is libfoo.dylib 1.0.0 1.2.3
darwin -current_version 0.9
is libfoo.dylib 0.0.0 0.9.0

for version in 1 1.x 1.2.3.4 1..2 65536.0; do
  refused 1 'X\.Y' -- library_for elf lib.so elf.o --library-version $version
done
printf '%s\n' EXPORTS seal 'VERSION 1.256' >lib.def
refused 1 'lib\.def:3' 255 -- library_for macho libfoo.dylib macho.o --def lib.def
library_for coff foo.dll coff.o --def lib.def
