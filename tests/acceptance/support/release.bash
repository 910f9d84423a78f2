# Sourced by the cases that look for a build id or a debug file in each of the four formats.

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
