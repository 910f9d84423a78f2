# An image, a section or a carrier that would pass its format's limit is refused before it is written.
source "$ACCEPTANCE/support/limits.bash"

assemble zeros <<<'.bss; .skip 65 << 30'
stopped '\.bss' 'limit of 64 GiB' -- link_for elf zeros.o
assemble start <<<'.globl _start; _start: ret'
echo 'size = 0x10000000000' >board.layout
stopped 'limit of 64 GiB' -- bare start.o -o out --format flat --layout board.layout

# zeroed ARCH NAME SIZE
zeroed() {
  echo "{\"schema\": \"downhaul.object.v1\", \"arch\": \"$1\",
    \"sections\": [{\"name\": \"room\", \"kind\": \"zeroed\", \"size\": $3}],
    \"symbols\": [{\"name\": \"$2\", \"kind\": \"data\", \"section\": \"room\"}], \"exports\": [{\"symbol\": \"$2\"}]}" >"$2.json"
}
zeroed x86_64 first $((3 << 29))
zeroed x86_64 second $((3 << 29))
stopped 'limit of 2 GiB' -- link_for coff first.json second.json
# Zeros take room in the file once they share a section with other bytes.
cc_for macho -w -x assembler - -o zeros.o <<<'.zerofill __DATA, __room, room, 3 << 30'
cc_for macho -w -x assembler - -o byte.o <<<$'.section __DATA, __room\n.byte 1'
stopped 'limit of 4 GiB' -- link_for macho zeros.o zeros.o byte.o
zeroed aarch64 whole $((5 << 30))
stopped 'whole\.json' '4 GiB' -- link_for macho whole.json
zeroed wasm32 whole $((5 << 30))
stopped '4 GiB' -- link_for wasm whole.json
zeroed x86_64 whole $((1 << 50))
stopped 'whole\.json' 'limit of' -- link_for elf whole.json

stopped 'limit of 1073741824' -- link_for elf start.o --carrier build.json --max-bytes $((2 << 30))
echo '{' >build.json
truncate -s 1025M build.json
(ulimit -t 20 && refused 1 'build\.json' 'limit of 1 GiB' -- "$DOWNHAUL" verify build.json)
