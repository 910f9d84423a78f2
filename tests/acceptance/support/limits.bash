# Shared by the cases for the limits that the manual states.
source "$ACCEPTANCE/support/program.bash"

# stopped REGEX... -- COMMAND...: with little memory, disk and processor time, the command exits 1 and says why.
stopped() {
  (ulimit -v 2000000 -f 100000 -t 20 && refused 1 "$@")
  absent out
}

# link_for elf|coff|macho|wasm ARG...: links a library named out from what `cc_for` compiles.
link_for() {
  local -A target=([elf]=linux-x86_64 [coff]=windows-x86_64 [macho]=darwin-aarch64 [wasm]=freestanding-wasm32)
  local kind=shared
  [[ $1 != wasm ]] || kind=module
  "$DOWNHAUL" link "${@:2}" -o out -t "${target[$1]}" -k $kind --no-gc-sections
}

# overwrite FILE HEX DISTANCE FORMAT VALUE: packs the value as Python does, that far after the one place that holds HEX.
overwrite() {
  python -c 'import struct, sys
file, mark, distance, form, value = sys.argv[1:]
data, mark = bytearray(open(file, "rb").read()), bytes.fromhex(mark)
assert data.count(mark) == 1, data.count(mark)
struct.pack_into(form, data, data.index(mark) + int(distance), int(value, 0))
open(file, "wb").write(data)' "$@"
}

# hex_of TEXT
hex_of() { printf %s "$1" | od -An -v -tx1 | tr -d ' \n'; }
