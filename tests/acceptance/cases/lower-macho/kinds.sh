# Programs are linked for each linkage with no SDK, an archive serves ld64, and no thread count changes a byte.
source "$ACCEPTANCE/support/macho.bash"
echo 'static int value = 42; int *pointer = &value; int answer(void) { return *pointer; }' >lib.c
echo 'int answer(void); int main(void) { return answer(); }' >main.c
target x86_64-13.0
compile -g lib.c main.c
"$DOWNHAUL" link lib.o -o liba.a -t darwin-x86_64 -k static
apple_program theirs main.o liba.a
exits 42 macho-run theirs
for linkage in pie dynamic static; do
  "$DOWNHAUL" link main.o liba.a -o main -t darwin-x86_64 -k bin --linkage $linkage --threads 1
  mv main $linkage
  "$DOWNHAUL" link main.o liba.a -o main -t darwin-x86_64 -k bin --linkage $linkage --threads 3
  cmp main $linkage
  llvm-otool -hlv $linkage >$linkage.txt
done
exits 42 macho-run pie
exits 42 macho-run dynamic
has pie.txt ' PIE' LC_MAIN
lacks dynamic.txt ' PIE'
lacks static.txt LC_LOAD_DY LC_DYLD
has static.txt "rip +$(address static ___static_start)"
