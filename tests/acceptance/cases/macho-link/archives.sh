# Archives and dylibs are searched in order; members are taken whole, hidden or by list; the debug map leads into them.
source "$ACCEPTANCE/support/macho.bash"
echo 'int which(void) { return 1; }' >one.c
echo 'int which(void) { return 2; }' >two.c
echo 'int spare(void) { return 3; }' >spare.c
echo 'int which(void); int ask(void) { return which(); }' >ask.c
for t in $ARCHS; do
  target $t
  compile -g ./*.c
  llvm-libtool-darwin -static -U one.o spare.o -o libone.a
  dylib libtwo.dylib two.o
  dylib liba.dylib -L. -lone -ltwo ask.o -rpath @loader_path
  prints 1 liba.dylib _ask
  rm one.o
  exits 0 dsymutil liba.dylib
  lacks err.txt warning
  llvm-dwarfdump liba.dylib.dSYM >dwarf.txt
  has dwarf.txt '"one\.c"'

  printf 'ask.o\r\n\r\n' >list
  dylib liba.dylib -filelist list,. -L. -ltwo -lone -rpath @loader_path
  prints 2 liba.dylib _ask
  dylib liba.dylib ask.o -L. -hidden-lone -ltwo -dead_strip_dylibs
  exports liba.dylib _ask
  llvm-otool -L liba.dylib >uses.txt
  lacks uses.txt libtwo
  dylib liba.dylib -L. -lone -needed-ltwo -all_load -dead_strip_dylibs
  exports liba.dylib _which _spare
  llvm-otool -L liba.dylib >uses.txt
  has uses.txt libtwo

  dylib liba.dylib ask.o libone.a -oso_prefix . -reproducible -order_file <(echo _which) -map map.txt
  llvm-nm -ap liba.dylib >nm.txt
  has nm.txt '^0+ .* OSO ask\.o$' '^0+ .* OSO libone\.a\(one\.o\)$'
  same "$(grep -oE '_(ask|which)$' map.txt | xargs)" '_which _ask'
done
