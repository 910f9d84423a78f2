# A fat LTO object links by its machine code, unless it has checks of control flow that only its LTO code holds.
source "$ACCEPTANCE/support/pe.bash"
echo '__declspec(dllexport) int call(int (*function)(int)) { return function(1); }' >lib.c
msvc_cc -O2 -flto -ffat-lto-objects lib.c
"$LD_MSVC" /dll /noentry lib.obj
same "$(exported lib.dll)" call
msvc_cc -O2 -flto -ffat-lto-objects -fsanitize=cfi-icall -fno-sanitize-ignorelist lib.c
exits 2 "$LD_MSVC" /dll /noentry lib.obj
has err.txt 'lib\.obj.*LTO'
