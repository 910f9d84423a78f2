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

# One version has one definition, be it the default or not.
echo 'int again(void) { return 1; } __asm__(".symver again, answer@V1");' >again.c
exits 1 gcc -B"$LD_DIR" -fPIC -shared def.o again.c -Wl,--version-script=lib.map -o librun.so
has err.txt 'duplicate symbol: answer@V1'
for weak in def again; do
  sed "s/^int/__attribute__((weak)) &/" $weak.c >weak.c
  strong=def.c answer=42
  [[ $weak == again ]] || strong=again.c answer=1
  gcc -B"$LD_DIR" -fPIC -shared use.o weak.c $strong -Wl,--version-script=lib.map -o librun.so
  gcc -B"$LD_DIR" main.c ./librun.so -o main
  exits $answer ./main
  same "$(nm -D librun.so | grep -o 'answer.*')" answer@@V1
done
