# Windows on ARM64 has no way to turn ASLR off, so no option yields an image for it that lacks DYNAMIC_BASE.
source "$ACCEPTANCE/support/pe.bash"
echo 'int mainCRTStartup(void) { return 0; }' >main.c
clang --target=aarch64-pc-windows-msvc -c main.c -o main.obj
for option in /dynamicbase:no /fixed; do
  refuses "$LD_MSVC" main.obj /subsystem:console /out:main.exe $option
  has err.txt "leave out ${option^^}"
done
refuses "$LD_GNU" -m arm64pe main.obj -o main.exe --disable-dynamicbase
has err.txt 'leave out .*--disable-dynamicbase'
refuses "$DOWNHAUL" link main.obj -o main.exe -t windows-aarch64 -k bin --linkage dynamic
has err.txt 'use pie'
"$LD_MSVC" main.obj /subsystem:console /out:main.exe
llvm-readobj --file-headers main.exe >headers.txt
has headers.txt DYNAMIC_BASE
lacks headers.txt RELOCS_STRIPPED
