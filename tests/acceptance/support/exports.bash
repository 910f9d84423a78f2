# Sourced by the cases that make one library in each of the four formats.
source "$ACCEPTANCE/support/program.bash"

# library_for elf|coff|macho|wasm OUT ARG...: links a library or module from what `cc_for` compiles for that format.
library_for() {
  case $1 in
    elf) "$DOWNHAUL" link "${@:3}" -o "$2" -t linux-x86_64 -k shared ;;
    coff) "$DOWNHAUL" link "${@:3}" -o "$2" -t windows-x86_64 -k shared ;;
    macho) "$DOWNHAUL" link "${@:3}" -o "$2" -t darwin-aarch64 -k shared ;;
    wasm) "$DOWNHAUL" link "${@:3}" -o "$2" -t freestanding-wasm32 -k module ;;
  esac
}

# export_names LIBRARY: prints its exports, sorted, on one line.
export_names() { "$DOWNHAUL" exports "$1" --json | jq -r '[.exports[].name] | sort | join(" ")'; }

# versioned_names ELF: the same by LLVM's reader, each with its version.
versioned_names() { llvm-nm -D --defined-only --just-symbol-name "$1" | LC_ALL=C sort | paste -sd' '; }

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
