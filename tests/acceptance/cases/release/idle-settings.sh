# Each release setting is honoured, or draws one warning that names its flag.
source "$ACCEPTANCE/support/exports.bash"
echo 'int main(void) { return 0; } int mainCRTStartup(void) { return 0; } void _start(void) {}' >main.c
echo '{ global: *; };' >all.map
for format in elf coff macho wasm; do cc_for $format main.c -o $format.o; done
# idle EXPECTED ARG...: exactly these flags draw a warning.
idle() {
  exits 0 "$DOWNHAUL" link "${@:2}" -o out --build-id hash --strip all --no-undefined --bind-local --version-script all.map \
    --stack-size 65536 --subsystem console --os-version 13.0
  same "$(sed -E 's/.*warning: --([a-z-]+).* has no effect on .*/\1/' err.txt | paste -sd' ')" "$1"
}
idle 'subsystem os-version' elf.o -t linux-x86_64 -k shared
idle 'bind-local subsystem os-version' elf.o -t linux-x86_64 -k bin
idle 'strip bind-local version-script stack-size subsystem os-version' elf.o -t freestanding-x86_64 -k bin --format flat
idle 'version-script stack-size' coff.o -t windows-x86_64 -k shared --export main
idle 'bind-local version-script' coff.o -t windows-x86_64 -k bin
idle 'version-script stack-size subsystem' macho.o -t darwin-aarch64 -k shared
idle 'bind-local version-script subsystem' macho.o -t darwin-aarch64 -k bin
idle 'version-script subsystem os-version' wasm.o -t freestanding-wasm32 -k module --export _start
all='build-id strip no-undefined bind-local version-script stack-size subsystem os-version'
idle "$all" elf.o -t linux-x86_64 -k object
idle "$all" macho.o -t darwin-aarch64 -k static
exits 0 linux elf.o -k static -o lib.a --debug-file lib.debug
has err.txt 'warning: --debug-file has no effect on an archive'
absent lib.debug
