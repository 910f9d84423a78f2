# Sourced by the cases that make one library in each of the four formats.
source "$ACCEPTANCE/support/program.bash"

# library_for elf|coff|macho|wasm OUT ARG...: links a library or module from what `cc_for` compiles for that format.
library_for() {
  local -A how=([elf]='linux-x86_64 -k shared' [coff]='windows-x86_64 -k shared' [macho]='darwin-aarch64 -k shared'
    [wasm]='freestanding-wasm32 -k module')
  "$DOWNHAUL" link "${@:3}" -o "$2" -t ${how[$1]}
}

# build_id elf|coff|macho|wasm IMAGE: prints the id that tools match a debug file by, or nothing.
build_id() {
  case $1 in
    elf) llvm-readelf -n "$2" | awk '/Build ID:/ { print $3 }' ;;
    coff) llvm-readobj --coff-debug-directory "$2" | awk '$1 == "PDBGUID:" { print $2 }' ;;
    macho) llvm-objdump --macho --private-headers "$2" | awk '$1 == "uuid" { print $2 }' ;;
    wasm) wasm_section "$2" build_id | od -An -v -tx1 | tr -d ' \n' ;;
  esac
}

# wasm_section MODULE NAME: prints the contents of that custom section, if there is one.
wasm_section() {
  node -e 'const [file, name] = process.argv.slice(1), fs = require("fs");
    for (const s of WebAssembly.Module.customSections(new WebAssembly.Module(fs.readFileSync(file)), name)) fs.writeSync(1, Buffer.from(s))' "$1" "$2"
}

# answer elf|coff|macho|wasm LIBRARY NAME: prints what the exported int(void) returns.
answer() {
  case $1 in
    elf) python -c 'import ctypes, sys; print(ctypes.CDLL("./" + sys.argv[1])[sys.argv[2]]())' "$2" "$3" ;;
    macho) macho-run "$2" "_$3" ;;
    wasm) node -e 'const [file, name] = process.argv.slice(1);
      console.log(String(new WebAssembly.Instance(new WebAssembly.Module(require("fs").readFileSync(file))).exports[name]()))' "$2" "$3" ;;
    coff) (
      source "$ACCEPTANCE/support/pe.bash"
      [[ -e answer.exe ]] || x86_64-w64-mingw32-gcc -I. -x c - -o answer.exe <<<'#include "check.h"
        int main(int argc, char **argv) { HMODULE m = LoadLibraryA(argv[1]); CHECK(m); printf("%d\n", CALL(m, argv[2])); }'
      well_formed "$2"; under_wine wine answer.exe "$2" "$3"; cat out.txt
    ) ;;
  esac
}
