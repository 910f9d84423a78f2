# A stub's instructions for older systems move or hide its symbols.
source "$ACCEPTANCE/support/macho.bash"
cat >libnew.tbd <<'END'
--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos ]
install-name: /usr/lib/libnew.dylib
exports:
  - targets: [ arm64-macos ]
    symbols: [ _moved, _recent, '$ld$previous$/usr/lib/libold.dylib$$1$10.0$12.0$_moved$', '$ld$hide$os11.0$_recent' ]
...
END
echo 'extern int moved, *pointer; int *pointer = &moved;' >lib.c
echo 'extern int recent, *other; int *other = &recent;' >recent.c
target arm64-11.0
compile lib.c recent.c
dylib liba.dylib lib.o -L. -lnew
llvm-nm -m liba.dylib >nm.txt
has nm.txt '_moved \(from libold\)'
exits 1 darwin_ld -dylib recent.o -L. -lnew -o liba.dylib
has err.txt _recent
target arm64-13.0
dylib liba.dylib lib.o recent.o -L. -lnew
llvm-nm -m liba.dylib >nm.txt
has nm.txt '_moved \(from libnew\)'
