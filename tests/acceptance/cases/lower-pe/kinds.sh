# Archives serve other linkers, a linkage decides whether an executable moves or imports, and UEFI starts at efi_main.
source "$ACCEPTANCE/support/pe.bash"
echo 'int puts(const char *); const char *text = "ok"; int main(void) { return puts(text) < 0; }' >main.c
echo 'int cell, *pointer = &cell; int efi_main(void) { return *pointer; }' >boot.c
msvc_runtime
msvc_cc main.c
"$DOWNHAUL" link main.obj crt.lib -o all.lib -t windows-x86_64 -k static
lld-link all.lib /entry:mainCRTStartup /subsystem:console /machine:x64 /out:other.exe
prints ok other.exe

link() { "$DOWNHAUL" link all.lib -o main.exe -t windows-x86_64 -k bin "$@"; }
link --map main.map
prints ok main.exe
has main.map 'all\.lib\(main\.obj\):\(\.text\)' ' mainCRTStartup$'
link --linkage dynamic
prints ok main.exe
llvm-readobj --file-headers main.exe >headers.txt
has headers.txt RELOCS_STRIPPED
lacks headers.txt DYNAMIC_BASE
refuses link --linkage static
has err.txt 'msvcrt\.dll'

for arch in x86_64 aarch64; do
  clang --target=$arch-pc-windows-msvc -c boot.c
  "$DOWNHAUL" link boot.o -o boot.efi -t uefi-$arch -k bin
  well_formed boot.efi
  llvm-readobj --file-headers boot.efi >headers.txt
  has headers.txt EFI_APPLICATION 'AddressOfEntryPoint: 0x1000' 'BaseRelocationTableSize: 0xC'
done
