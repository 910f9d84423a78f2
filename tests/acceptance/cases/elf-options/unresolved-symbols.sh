# Undefined symbols in objects and in shared libraries can each be an error, a warning or let pass.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int lost_by_library(void); int fine(int n) { return n ? n : lost_by_library(); }' >lib.c
echo 'int fine(int); int main(void) { return fine(4); }' >good.c
echo 'int fine(int), lost_by_object(void); int main(int n) { return n ? fine(4) : lost_by_object(); }' >bad.c
gcc -fPIC -c lib.c good.c bad.c
"$LD_GNU" -shared lib.o -o libloose.so
attempt() { exits $1 link $2 ./libloose.so -Wl,-z,lazy,$3 -o main; }

attempt 1 good.o --no-allow-shlib-undefined
has err.txt lost_by_library 'libloose\.so'
attempt 0 good.o --allow-shlib-undefined
exits 4 ./main

attempt 1 bad.o --unresolved-symbols=report-all
has err.txt lost_by_object
attempt 1 bad.o --unresolved-symbols=ignore-in-shared-libs
has err.txt lost_by_object
lacks err.txt lost_by_library
attempt 1 bad.o --unresolved-symbols=ignore-in-object-files
has err.txt lost_by_library
lacks err.txt lost_by_object
attempt 0 bad.o --unresolved-symbols=ignore-all
lacks err.txt .
exits 4 ./main
attempt 0 bad.o --warn-unresolved-symbols
has err.txt 'warning.*lost_by_object'
exits 4 ./main

rejects 1 -shared good.o libloose.so --no-allow-shlib-undefined
"$LD_GNU" -shared -z defs -z undefs lib.o -o libloose.so
