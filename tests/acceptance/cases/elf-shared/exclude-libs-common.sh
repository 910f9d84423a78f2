# --exclude-libs hides an archive's common and absolute symbols, as it does its other definitions.
echo 'int count; int counted(void) { return count; } __asm__(".globl limit; limit = 9");' >count.c
echo 'int counted(void); int offered(void) { return counted(); }' >offered.c
gcc -fcommon -fPIC -c count.c offered.c
ar rcs libcount.a count.o
"$LD_GNU" -shared offered.o libcount.a --exclude-libs ALL -o lib.so
same "$(llvm-nm -D --defined-only --just-symbol-name lib.so | paste -sd' ')" offered
