# An object, archive or library that is cut short, or is for another machine, exits 1 by name and spares the earlier output.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int part(void) { return 1; }' | gcc -fPIC -x c -c - -o part.o
echo 'int part(void); int whole(void) { return part(); }' | gcc -fPIC -x c -c - -o whole.o
ar rcs part.a part.o
"$LD_GNU" -shared part.o -o part.so
"$LD_GNU" -shared whole.o part.o -o libout.so
cp libout.so earlier
for kind in o a so; do head -c $(($(stat -c %s part.$kind) / 2)) part.$kind >bad.$kind; done
as --32 -o bad.i386 <<<'.globl part; part: ret'
for bad in bad.*; do
  exits 1 "$LD_GNU" -shared whole.o $bad -o libout.so
  has err.txt $bad
  cmp earlier libout.so
done
