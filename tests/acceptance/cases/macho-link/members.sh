# A common symbol takes the member that gives it a value, and an archive that is named again is not loaded again.
source "$ACCEPTANCE/support/macho.bash"
echo 'int limit, zero; int ask(void) { return limit + zero; }' >ask.c
echo 'int limit = 7;' >value.c
echo 'int zero(void) { return 1; }' >function.c
echo '__attribute__((objc_root_class)) @interface A @end @implementation A @end' >class.m
for t in $ARCHS; do
  target "$t"
  compile -fcommon ./*.c class.m
  llvm-libtool-darwin -static value.o function.o -o libvalue.a
  llvm-libtool-darwin -static class.o -o libclass.a
  dylib liba.dylib ask.o libvalue.a
  prints 7 liba.dylib _ask
  dylib liba.dylib libvalue.a ask.o
  prints 7 liba.dylib _ask

  dylib liba.dylib -all_load libvalue.a libvalue.a
  exports liba.dylib _limit _zero
  dylib liba.dylib -force_load libvalue.a -force_load libvalue.a
  exports liba.dylib _limit _zero
  dylib liba.dylib -ObjC -L. -lclass -force_load libclass.a -undefined dynamic_lookup
  exports liba.dylib "_OBJC_CLASS_\$_A" "_OBJC_METACLASS_\$_A"
done

echo "a library's weak definition does not keep a later member out" >&2
echo '__attribute__((weak)) int which(void) { return 1; }' >weak.c
echo 'int which(void) { return 2; }' >strong.c
echo 'int which(void); int main(void) { return which(); }' >main.c
compile weak.c strong.c main.c
dylib libweak.dylib weak.o
llvm-ar rcs libstrong.a strong.o
for linker in apple_program program; do
  same "$($linker main main.o libweak.dylib libstrong.a -why_load 2>&1)" '_which forced load of libstrong.a(strong.o)'
  exits 2 macho-run main
done

echo 'a member that answers two names spares a second, which would clash' >&2
echo 'int zebra(void) { return 1; }' >one.c
echo 'int ant(void) { return 2; } int zebra(void) { return 40; }' >two.c
echo 'int ant(void), zebra(void); int main(void) { return zebra() + ant(); }' >main.c
compile one.c two.c main.c
llvm-ar rcs libboth.a one.o two.o
for linker in apple_program program; do
  $linker main main.o libboth.a
  exits 42 macho-run main
done
