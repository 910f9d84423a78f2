# `#pragma comment(lib)` adds a library to the link, and one that is not found is named.
source "$ACCEPTANCE/support/gnu.bash"
printf '#pragma comment(lib, "first")\nint first(void); int main(void) { return first(); }\n' >main.c
printf '#pragma comment(lib, "libsecond.so")\nint second(void); int first(void) { return second(); }\n' >first.c
echo 'int second(void) { return 42; }' >second.c
clang -c main.c first.c
mkdir lib
ar rcs lib/libfirst.a first.o
link -shared -fPIC second.c -o lib/libsecond.so
link main.o -Llib -Wl,-rpath,lib,--fatal-warnings -o main
exits 42 ./main
exits 1 link main.o -Llib -Wl,--no-dependent-libraries -o main
has err.txt 'undefined symbol: first'
exits 0 link main.o first.o second.c -o main
has err.txt 'main\.o asks for the library first'
