# clang-cl links through the link.exe dialect, which reads UTF-16 @files and finds default libraries in LIB, in any case.
source "$ACCEPTANCE/support/pe.bash"
msvc_runtime
mkdir 'the sdk' bin
mv crt.lib 'the sdk/LibCmt.Lib'
echo 'int puts(const char *); int main(void) { return puts("ok") < 0; }' >main.c
ln -s "$LD_MSVC" bin/lld-link
LIB="$PWD/nowhere;$PWD/the sdk" clang --driver-mode=cl --target=x86_64-pc-windows-msvc -fuse-ld=lld-link /clang:-Bbin main.c /Fe:main.exe
prints ok main.exe

clang --driver-mode=cl --target=x86_64-pc-windows-msvc /c main.c
printf '%s\r\n' '/LIBPATH:"the sdk"' '"/OUT:by file.exe" MAIN.OBJ' '/DEBUG /PDB:main.pdb' | iconv -t UTF-16 >link.rsp
exits 0 "$LD_MSVC" @link.rsp
[[ -f 'by file.exe' && -f main.pdb ]]

refuses "$LD_MSVC" main.obj
has err.txt mainCRTStartup 'libcmt\.lib'
refuses "$LD_MSVC" main.obj '/libpath:the sdk' /nodefaultlib:LIBCMT
has err.txt mainCRTStartup

for mode in debug release; do
  echo "#pragma detect_mismatch(\"runtime\", \"$mode\")" >$mode.c
  msvc_cc $mode.c
done
refuses "$LD_MSVC" /dll /noentry debug.obj release.obj
has err.txt runtime 'debug\.obj' 'release\.obj'
