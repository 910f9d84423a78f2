# Equal constant CFStrings from two objects are one object, as code that compares their addresses expects.
source "$ACCEPTANCE/support/macho.bash"
echo 'const void *key(void) { return __builtin___CFStringMakeConstantString("colour"); }' >key.c
cat >main.c <<'E'
const void *key(void);
int main(void) { return key() == __builtin___CFStringMakeConstantString("colour") ? 42 : 1; }
E
echo 'int __CFConstantStringClassReference[12];' >class.c
for t in $ARCHS; do
  target $t
  compile key.c main.c class.c
  apple_dylib libclass.dylib class.o
  darwin_ld -rpath @loader_path main.o key.o libclass.dylib -o main
  exits 42 macho-run main
done

echo 'wide strings too, and those that differ stay apart' >&2
for name in first:größe second:größe third:größer; do
  echo "const void *${name%:*}(void) { return __builtin___CFStringMakeConstantString(\"${name#*:}\"); }" >"${name%:*}.c"
done
echo 'const void *first(void), *second(void), *third(void); int main(void) { return 2 * (first() == second()) + (first() == third()); }' >main.c
compile main.c first.c second.c third.c
program main main.o first.o second.o third.o libclass.dylib -dead_strip
exits 2 macho-run main
