# What cannot be linked is named with its place, and the earlier output stays.
source "$ACCEPTANCE/support/macho.bash"
refuses() { exits "$1" darwin_ld -dylib -o liba.dylib "${@:3}"; has err.txt "$2"; same "$(<liba.dylib)" earlier; }
echo earlier >liba.dylib
printf 'void absent(int);\nvoid call() {\n  absent(1);\n}\n' >undefined.cpp
echo '_Thread_local int mixed;' >local.c
echo 'extern int mixed; int get(void) { return mixed; }' >plain.c
printf '.text\n_table: .quad _table\n' >text.s
compile -g undefined.cpp local.c plain.c text.s
refuses 1 'absent\(int\)' undefined.o
has err.txt 'undefined\.o in call\(\) at .*undefined\.cpp:3'
refuses 1 '_mixed is a thread-local' local.o plain.o
refuses 1 'text\.o.*read-only' text.o
refuses 2 '-r is not supported' -r local.o
head -c 500 local.o >cut.o
refuses 1 'cut\.o' cut.o
clang -target x86_64-apple-macos13 -c local.c -o intel.o
refuses 1 'intel\.o.*x86_64.*aarch64' intel.o
clang -target arm64-apple-ios15 -c local.c -o phone.o
refuses 1 'phone\.o.*IOS' phone.o
