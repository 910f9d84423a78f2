# A library that is named by its place on a Mac is found in the SDK, where only its stub lies.
source "$ACCEPTANCE/support/macho.bash"
echo 'int puts(const char *); int main(void) { return puts("ok") < 0; }' >main.c
compile main.c
for library in /usr/lib/libSystem.dylib "$SDK/usr/lib/libSystem.dylib"; do
  program main main.o "$library" -ld_prime -objc_stubs_small -no_warn_unused_dylibs
  prints ok main
done
exits 1 darwin_ld main.o /usr/lib/libabsent.dylib
has err.txt /usr/lib/libabsent.dylib
