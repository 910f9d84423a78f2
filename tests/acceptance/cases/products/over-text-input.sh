# A product at the path of any text that was read exits 1, and leaves that file as it was.
source "$ACCEPTANCE/support/products.bash"
objects
survives() {
  cp "$1" before
  refused 1 "$1: it is both an input and a product" -- "${@:2}"
  cmp before "$1" >&2
}
echo '{"target": "linux-x86_64", "kind": "shared", "output": "lib.so", "inputs": [{"file": "elf.o"}]}' >plan.json
survives plan.json "$DOWNHAUL" link --plan plan.json -o plan.json
survives plan.json "$DOWNHAUL" link --plan plan.json --carrier ./plan.json

for format in elf coff macho wasm; do echo $format.o >$format.txt; done
echo @elf.txt >outer.txt
survives elf.txt "$LD_GNU" -shared @outer.txt -o lib.so -Map elf.txt
survives coff.txt "$LD_MSVC" /dll /noentry @coff.txt /out:coff.txt
survives macho.txt "$LD_DARWIN" -dylib -filelist macho.txt -o macho.txt
survives wasm.txt "$LD_WASM" --no-entry @wasm.txt -o wasm.txt
survives elf.txt linux @outer.txt -k shared -o lib.so --interface elf.txt
survives elf.txt "$DOWNHAUL" dump @elf.txt --rewrite elf.txt
survives elf.txt "$DOWNHAUL" header @elf.txt -o elf.txt

echo 'INPUT(elf.o)' >libscript.so
survives libscript.so "$LD_GNU" -r libscript.so -o libscript.so
survives libscript.so "$LD_GNU" -shared -L. -lscript -o libscript.so
echo '{ add; };' >list
survives list "$LD_GNU" -shared elf.o --dynamic-list list -o list
cp "$ACCEPTANCE/support/neutral-x86_64.json" module.json
survives module.json linux module.json -k object -o module.json
survives module.json linux module.json -k static -o module.json

# Nor does one kind of file take the place of another.
linux elf.o -k static -o lib.a
survives elf.o linux elf.o -k static -o elf.o
survives lib.a linux lib.a -k object -o lib.a
linux lib.a -k static -o lib.a
absent lib.so
