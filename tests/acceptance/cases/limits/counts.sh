# More files than a link takes are refused, as is one more version, export, section, library or symbol than a format
# can number.
source "$ACCEPTANCE/support/limits.bash"
echo 'int answer(void) { return 42; }' >answer.c
for format in elf coff macho; do cc_for $format answer.c -o $format.o; done

{ echo '!<arch>'; printf '%-48s0         `\n' member{1..20000}/; } >many.a
echo "INPUT($(printf 'many.a %.0s' {1..101}))" >script
stopped 'many\.a' 'limit of 2000000' -- link_for elf script

printf 'V%d {};\n' {1..32767} >versions.map
stopped 'versions\.map:32767' 'limit of 32766' -- "$LD_GNU" -shared elf.o -o out --version-script versions.map

{ echo EXPORTS; printf 'name%d = answer\n' {0..65535}; } >exports.def
stopped 'limit of 65535' -- link_for coff coff.o --def exports.def
printf '.section s%d, "dr"; .byte 1\n' {0..65278} | cc_for coff -x assembler - -o sections.o
stopped 'limit of 65278' -- link_for coff sections.o

for half in a b; do printf ".section __DATA, $half%d\n.byte 1\n" {1..128} | cc_for macho -x assembler - -o $half.o; done
stopped 'limit of 255' -- link_for macho a.o b.o
for n in {1..254}; do printf -- '--- !tapi-tbd\ntargets: [ arm64-macos ]\ninstall-name: lib%d\n' "$n" >"lib$n.tbd"; done
stopped 'limit of 253' -- link_for macho macho.o lib*.tbd

# The symbol table runs on into a hole in the file.
overwrite macho.o 0200000018000000 12 '<I' $((1 << 24))
truncate -s 300M macho.o
stopped 'macho\.o' 'limit of 2\^24' -- link_for macho macho.o
