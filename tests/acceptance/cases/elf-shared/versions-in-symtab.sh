# The symbol table names each version of a symbol, so that a debugger and a profiler can tell them apart.
cat >lib.c <<'E'
int old_way(void) { return 1; }
int new_way(void) { return 2; }
__asm__(".symver old_way, way@FIRST; .symver new_way, way@@SECOND");
E
echo 'FIRST { global: way; local: *; }; SECOND { global: way; } FIRST;' >lib.map
gcc -B"$LD_DIR" -fPIC -shared lib.c -Wl,--version-script=lib.map -o libway.so
readelf -W --syms libway.so | sed -n '/\.symtab/,$p' >symbols.txt
has symbols.txt ' way@FIRST$' ' way@@SECOND$' ' _DYNAMIC$'
