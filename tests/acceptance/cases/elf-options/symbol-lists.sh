# Files may list what the symbol table keeps and what a program exports; a library meets --require-defined.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int kept(void) { return 1; } int other(void) { return 2; }' >f.c
echo 'int main(void) { return 0; }' >main.c
printf 'kept\r\n' >kept.txt
link -shared -fPIC f.c -Wl,-retain-symbols-file,kept.txt -o libf.so
same "$(nm --defined-only libf.so | awk '{ print $3 }')" kept
same "$(exports_of libf.so)" 'kept other'

echo '{ oth*; };' >exports.txt
link main.c f.c -Wl,--export-dynamic-symbol-list=exports.txt -o main
same "$(exports_of main)" other

link main.c ./libf.so -Wl,--require-defined=kept -o main
exits 1 link main.c ./libf.so -Wl,--require-defined=absent -o main
