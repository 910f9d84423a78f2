# A reference to f@V1 pulls the archive member that defines f@@V1.
echo 'int impl(void) { return 42; } __asm__(".symver impl, answer@@V1");' >def.c
echo 'int old(void); __asm__(".symver old, answer@V1"); int run(void) { return old(); }' >use.c
echo 'V1 { global: answer; run; local: *; };' >lib.map
echo 'int run(void); int main(void) { return run(); }' >main.c
gcc -fPIC -c def.c use.c
ar rcs libdef.a def.o
gcc -B"$LD_DIR" -shared use.o libdef.a -Wl,--version-script=lib.map -o librun.so
gcc -B"$LD_DIR" main.c ./librun.so -o main
exits 42 ./main

# A library that has the version, and comes first, leaves the member where it is.
echo 'V1 { answer; };' >answer.map
sed s/42/7/ def.c >other.c
gcc -B"$LD_DIR" -fPIC -shared other.c -Wl,--version-script=answer.map -o libother.so
gcc -B"$LD_DIR" main.c use.o -Wl,--as-needed ./libother.so libdef.a -o main
exits 7 ./main
