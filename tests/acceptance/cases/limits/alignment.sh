# An alignment or a page size past the limit is refused in every format, whether a file or a flag asks for it.
source "$ACCEPTANCE/support/limits.bash"
echo 'int answer = 42;' >plain.c
for format in elf coff macho wasm; do cc_for $format plain.c -o $format.o; done

assemble section <<<'.data; .balign 2048; .byte 1'
overwrite section.o 00080000000000000000000000000000 0 '<Q' $((1 << 40))
stopped 'section\.o' '\.data' 'limit of 1 GiB' -- link_for elf section.o
assemble common <<<'.comm shared, 0x1234, 2048'
overwrite common.o 00080000000000003412 0 '<Q' $((1 << 31))
stopped 'common\.o' shared 'limit of 1 GiB' -- link_for elf common.o
stopped max-page-size 'limit of 0x40000000' -- "$LD_GNU" -shared elf.o -o out -z max-page-size=0x80000000

overwrite macho.o "$(hex_of __data)" 52 '<I' 40
stopped 'macho\.o' __data 'limit of 1 GiB' -- link_for macho macho.o
stopped sectalign 0x40000000 -- "$LD_DARWIN" -dylib -arch arm64 macho.o -o out -sectalign __DATA __data 0x80000000

overwrite wasm.o "$(hex_of .data.answer)" 12 B 31
stopped 'wasm\.o' 'answer' 'limit of 1073741824' -- link_for wasm wasm.o

echo '_Alignas(8192) int answer = 42;' >wide.c
cc_for coff wide.c
stopped 'wide\.o' 8192 /ALIGN -- link_for coff wide.o
stopped 'power of two' -- "$LD_MSVC" /dll /noentry coff.o /out:out /align:0x80000000

echo '{"schema": "downhaul.object.v1", "arch": "x86_64",
  "sections": [{"name": "vars", "kind": "data", "align": 1099511627776, "bytes": "00"}]}' >neutral.json
stopped 'neutral\.json' 'sections\[0\]' 1073741824 -- link_for elf neutral.json
