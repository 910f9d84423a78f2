# A compressed section that claims a terabyte, or more than its bytes could hold, is refused before room is made for it.
source "$ACCEPTANCE/support/limits.bash"
echo 'int answer(void) { return 42; }' >answer.c
cc_for elf -g -fPIC answer.c

# claims FORMAT SIZE: writes claim.o, whose .zdebug_info says that it holds so many bytes.
claims() {
  local -A flags=([elf]='""' [coff]='"dr"')
  cc_for "$1" -x assembler - -w -o claim.o <<<".section .zdebug_info, ${flags[$1]}; .ascii \"ZLIB\"; .zero 8, 0; .quad 0"
  overwrite claim.o "$(hex_of ZLIB)" 4 '>Q' "$2"
}
claims elf $((1 << 40))
stopped 'claim\.o' debug_info 'limit of 16 GiB' -- link_for elf claim.o
claims elf $((15 << 30))
stopped 'claim\.o' debug_info 'could hold' -- link_for elf claim.o
claims coff $((1 << 40))
stopped 'claim\.o' debug_info 'limit of 2 GiB' -- link_for coff claim.o

for type in 1 2; do
  assemble claim <<<".section .debug_info.1, \"0x800\"; .long $type, 0; .quad 1 << 40, 1, 0"
  stopped 'claim\.o' debug_info 'limit of 16 GiB' -- link_for elf claim.o
  assemble claim <<<".section .debug_info.1, \"0x800\"; .long $type, 0; .quad 15 << 30, 1, 0"
  stopped 'claim\.o' debug_info 'could hold' -- link_for elf claim.o
done

link_for elf answer.o --compress-debug-sections zlib
mv out library.so
at=$(llvm-readobj --sections --elf-output-style=JSON library.so | jq '.[0].Sections[].Section | select(.Name.Name == ".debug_info").Offset')
overwrite library.so 7f454c46 $((at + 8)) '<Q' $((1 << 40))
stopped 'library\.so' 'limit of 16 GiB' -- "$DOWNHAUL" header library.so
stopped 'library\.so' 'limit of 16 GiB' -- "$DOWNHAUL" dump --decode library.so
