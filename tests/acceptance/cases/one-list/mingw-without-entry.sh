# In MinGW's dialect a list is exact even when it is empty, and `-e 0` asks for a DLL with no entry point.
source "$ACCEPTANCE/support/exports.bash"
echo 'int seal(void) { return 42; } int DllMainCRTStartup(void) { return 1; }' >lib.c
x86_64-w64-mingw32-gcc -c lib.c
for names in seal ''; do
  echo "EXPORTS $names" >lib.def
  "$LD_GNU" -m i386pep -shared -e 0 lib.o --def lib.def -o lib.dll
  same "$(export_names lib.dll)" "$names"
  llvm-readobj --file-headers lib.dll >pe.txt
  has pe.txt 'AddressOfEntryPoint: 0x0$'
done
