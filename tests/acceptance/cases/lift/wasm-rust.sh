# A Rust crate's wasm object, lifted, runs with the standard library and keeps its lines and variables.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/wasm.bash"

# rustc's linker keeps the crate's object, and then links it lifted.
cat >linker <<'END'
#!/bin/bash
set -e
for word; do [[ $word != *tally.tally*.o ]] || object=$word; done
cp "$object" crate.o
"$DOWNHAUL" lift crate.o -o crate.json 2>warnings.txt
"$DOWNHAUL" link crate.json -t freestanding-wasm32 -k object -o lowered.o
exec "$DOWNHAUL" "${@/#"$object"/lowered.o}"
END
chmod +x linker
rust_cdylib wasm32-unknown-unknown "$PWD/linker" -Clinker-flavor=wasm-ld -Copt-level=2 -Ccodegen-units=1
neutral crate.json crate.o
same "$(<warnings.txt)" ''
in_node <<'END'
const m = load('tally.wasm');
eq([m.tally(7), m.tally(1), m.words()], [107, 108, 42]);
END
for name in crate lowered; do "$LD_WASM" --no-entry --no-gc-sections --allow-undefined $name.o -o $name.wasm; done
code_lines crate.wasm >native.txt
has native.txt 'words tally\.rs:11'
code_lines lowered.wasm | diff native.txt -
keeps_variables crate.wasm lowered.wasm
