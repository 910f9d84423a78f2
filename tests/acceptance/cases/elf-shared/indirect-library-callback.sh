# A library that is needed only through another can call back into the program, and the link fails if nothing answers.
echo 'int answer(void); int ask(void) { return answer(); }' >base.c
echo 'int ask(void); int work(void) { return ask(); }' >middle.c
echo 'int work(void); int main(void) { return work(); }' >main.c
echo 'int answer(void) { return 42; }' >answer.c
gcc -B"$LD_DIR" -fPIC -shared base.c -o libbase.so
gcc -B"$LD_DIR" -fPIC -shared middle.c -L. -lbase -Wl,-rpath,'$ORIGIN' -o libmiddle.so
gcc -B"$LD_DIR" main.c answer.c -L. -lmiddle -Wl,-rpath,'$ORIGIN' -o main
exits 42 ./main
exits 1 gcc -B"$LD_DIR" main.c -L. -lmiddle -Wl,-rpath,'$ORIGIN' -o broken
has err.txt answer

# An archive may answer too, and the program's definition overrides that library's default.
echo 'int answer(void) { return 1; }' >default.c
gcc -c answer.c
ar rcs libanswer.a answer.o
gcc -B"$LD_DIR" main.c -L. -lmiddle -lanswer -Wl,-rpath,'$ORIGIN' -o main
exits 42 ./main
gcc -B"$LD_DIR" -fPIC -shared base.c default.c -o libbase.so
gcc -B"$LD_DIR" main.c answer.o -L. -lmiddle -Wl,-rpath,'$ORIGIN' -o main
exits 42 ./main
gcc -B"$LD_DIR" main.c -L. -lmiddle -lanswer -Wl,-rpath,'$ORIGIN' -o main
exits 1 ./main
readelf -d main >dynamic.txt
lacks dynamic.txt libbase

# An object may not lean on it.
echo 'int ask(void), work(void); int main(void) { return ask() + work(); }' >direct.c
exits 1 gcc -B"$LD_DIR" direct.c -L. -lmiddle -o broken
has err.txt 'undefined symbol: ask' 'libbase\.so defines it'
