# An object that disallows a library in the link draws a warning, and many libraries are found along many folders in any case.
source "$ACCEPTANCE/support/pe.bash"
echo '#pragma comment(linker, "/disallowlib:OTHER.lib")' >runtime.c
echo 'int f(void) { return 1; }' >other.c
msvc_cc runtime.c other.c
mkdir first second
llvm-lib /out:second/Other.lib other.obj
exits 0 "$LD_MSVC" /dll /noentry runtime.obj /libpath:{first,second} /defaultlib:absent{1..40} /defaultlib:other /export:f /out:lib.dll
has err.txt 'runtime\.obj conflicts with second/Other\.lib'
same "$(exported lib.dll)" f
