# --wrap sends references to __wrap_NAME, and __real_NAME to the definition, in an archive or a shared library.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int value(void) { return 1; }' >value.c
cat >wrappers.c <<'E'
int __real_value(void), __real_atoi(const char *);
int __wrap_value(void) { return __real_value() + 10; }
int __wrap_atoi(const char *text) { return __real_atoi(text) * 2; }
E
echo 'int value(void), atoi(const char *); int main(void) { return value() + atoi("50"); }' >main.c
gcc -fno-builtin -ffunction-sections -c value.c wrappers.c main.c
ar rcs libparts.a wrappers.o value.o
for kind in -pie -static; do
  link $kind main.o libparts.a -Wl,--gc-sections,--wrap=value,--wrap,atoi,--wrap=never_used -o main
  exits 111 ./main
done
