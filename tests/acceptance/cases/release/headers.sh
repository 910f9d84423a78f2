# The stack's size, the subsystem and the system's version reach the headers of each format that has them.
source "$ACCEPTANCE/support/exports.bash"
echo 'int main(void) { return 0; } int mainCRTStartup(void) { return 0; } void _start(void) {}' >main.c
program() { cc_for "$1" main.c -o main.o; exits 0 "$DOWNHAUL" link main.o -k bin -o main -t "${@:2}"; lacks err.txt .; }

program coff windows-x86_64 --stack-size 8388608 --subsystem windows --entry mainCRTStartup --os-version 10.0
llvm-readobj --file-headers main >headers.txt
has headers.txt 'SizeOfStackReserve: 8388608$' 'Subsystem: IMAGE_SUBSYSTEM_WINDOWS_GUI' 'MajorOperatingSystemVersion: 10$' \
  'MajorSubsystemVersion: 6$'
program macho darwin-aarch64 --stack-size 16777000 --os-version 14.2
macho-check main
llvm-objdump --macho --private-headers main >headers.txt
has headers.txt 'stacksize 16777216$' 'minos 14\.2$'
program elf linux-x86_64 --stack-size 0x100000
llvm-readelf -l main >headers.txt
has headers.txt 'GNU_STACK .* 0x0*100000 RW '

echo 'int top(void) { return (int)__builtin_frame_address(0); }' >top.c
cc_for wasm top.c
library_for wasm top.wasm top.o --export top --stack-size 199999
same "$(answer wasm top.wasm top)" 200000

# A wrong value is refused on every target.
for flag in --subsystem=gui --os-version=ten --stack-size=18446744073709551615 --strip=symbols --build-id=md5; do
  refused 1 "${flag#*=}" -- linux main.o -k bin -o refused "$flag"
done
