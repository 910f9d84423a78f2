# A library that lists its clients is refused to any other, and -client_name says which one this is.
source "$ACCEPTANCE/support/program.bash"
cat >private.tbd <<'END'
--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos ]
install-name: /usr/lib/libprivate.dylib
allowable-clients:
  - targets: [ arm64-macos ]
    clients: [ Friend ]
exports:
  - targets: [ arm64-macos ]
    symbols: [ _inner ]
...
END
cc_for macho -x c - -o client.o <<<'int inner(void); int client(void) { return inner(); }'
dylib() { "$LD_DARWIN" -dylib -arch arm64 -platform_version macos 13.0 13.0 client.o private.tbd -o stranger.dylib "$@"; }
dylib -client_name Friend
refused 1 private -- dylib
dylib -install_name /usr/lib/libFriend_debug.1.dylib

echo 'so is a dylib, and the part of an umbrella' >&2
source "$ACCEPTANCE/support/macho.bash"
cc_for macho -x c - -o inner.o <<<'int inner(void) { return 1; }'
dylib libprivate.dylib inner.o -allowable_client Friend
dylib libFriend.dylib client.o libprivate.dylib
refused 1 'libprivate\.dylib.*Friend.*-client_name' -- darwin_ld -dylib client.o libprivate.dylib
dylib libpart.dylib inner.o -umbrella Whole
dylib libWhole.dylib -reexport_library libpart.dylib
dylib libsibling.dylib client.o libpart.dylib -umbrella Whole
refused 1 'libpart\.dylib.*Whole' -- darwin_ld -dylib client.o libpart.dylib

echo 'one that an object only hints at is passed over' >&2
cc_for macho -x assembler - -o hint.o <<<'.linker_option "-lpart"'
dylib libuser.dylib client.o hint.o -L. -lWhole
llvm-nm -mu libuser.dylib >imports.txt
has imports.txt '_inner \(from libWhole\)'
