# A product replaces neither an input nor another product, however the paths are spelled. An object may replace its own
# input, and a library the earlier self that a search found.
source "$ACCEPTANCE/support/program.bash"
start_object
assemble main <<<'.globl main; main: mov $42, %eax; ret'
mkdir in
ln -s in alias
cp main.o in
echo '{ global: main; };' >in/versions
linux main.o -k shared -o in/libmain.so.1
ln -s libmain.so.1 in/libmain.so
snapshot in >before.txt

both() { refused 1 "$1: it is both an input and a product" -- "${@:2}"; }
for spelling in in ./in "$PWD/in" in/../in alias; do
  both main.o linux start.o in/main.o -k bin -o "$spelling/main.o"
done
both main.o linux in/main.o -k shared -o in/main.o
both main.o linux start.o in/main.o -k bin -o program --map in/main.o
both versions "$LD_GNU" -shared main.o --version-script in/versions -o in/versions
both versions "$LD_GNU" -shared main.o --dynamic-list in/versions -o program -Map in/versions
both libmain.so.1 "$LD_GNU" start.o -Lin -lmain -o in/libmain.so.1
both libmain.so.1 "$DOWNHAUL" header in/libmain.so -o in/libmain.so.1
both main.o "$DOWNHAUL" dump in/main.o --rewrite alias/main.o
refused 1 'program: two products' -- linux start.o main.o -k bin -o in/program --map alias/program
cc_for coff -x c - -o lib.obj <<<'__declspec(dllexport) int answer = 42;'
refused 1 'lib.def: two products' -- "$LD_MSVC" /dll /noentry lib.obj /implib:in/lib.def /output-def:in/lib.def
snapshot in | diff before.txt -
absent program lib.dll

"$LD_GNU" -shared main.o -Lin -lmain -o in/libmain.so.1
linux start.o main.o -k object -o main.o
linux main.o -k bin -o program
exits 42 ./program
