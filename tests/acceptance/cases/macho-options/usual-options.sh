# ld64's options that language runtimes and package managers pass on every link do what they say.
source "$ACCEPTANCE/support/macho.bash"
target x86_64-10.15
cat >main.c <<'END'
#include <stdio.h>
__attribute__((constructor)) static void second(void) { puts("second"); }
void first(void) { puts("first"); }
__attribute__((noinline)) int answer(void) { return puts("main") > 0 ? 0 : 1; }
int main(void) { return answer(); }
END
compile -O0 -femit-dwarf-unwind=always main.c
commands() { llvm-otool -l "$1" | xargs >commands.txt; }

program main main.o -pagezero_size 10000 -image_base 100000000
commands main
has commands.txt '__PAGEZERO vmaddr 0x0+ vmsize 0x0+10000 ' '__TEXT vmaddr 0x0+100000000 '
lacks commands.txt __eh_frame
prints $'second\nmain' main
dylib lib.dylib main.o -seg1addr 0x7000000 -init _first -dead_strip
commands lib.dylib
has commands.txt '__TEXT vmaddr 0x0+7000000 '
prints $'first\nsecond' lib.dylib
exits 1 darwin_ld main.o -image_base 100000010
has err.txt image_base

program main main.o -keep_dwarf_unwind
same "$(llvm-dwarfdump --eh-frame main | grep -c ' FDE ')" 4
macho-check --unwind main >unwind.txt
has unwind.txt '^_main 0x01000000 '

for n in 1 2; do program main main.o -random_uuid; llvm-dwarfdump --uuid main; done >uuids.txt
same "$(sort -u uuids.txt | wc -l)" 2

echo _answer >list
for t in x86_64-10.15 arm64-13.0; do
  target $t
  compile -O0 main.c
  for options in -interposable '-interposable_list list'; do
    # shellcheck disable=SC2086
    dylib lib.dylib main.o $options
    llvm-objdump --macho --bind --dyld-info lib.dylib >binds.txt
    has binds.txt 'this-image +_answer'
    prints $'second\nmain\n0' lib.dylib _main
  done
done
exits 1 darwin_ld main.o -pagezero_size 10000
has err.txt 'arm64.*-pagezero_size'
