# What is lifted is the neutral model, which a link follows when it is edited; what cannot be stated is refused by name, never dropped.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/exports.bash"
printf 'int leaf(void) {\n  return 0x11223344;\n}\n' >leaf.c
clang -O2 -g -fPIC -c leaf.c
lift_all leaf.o
"$DOWNHAUL" lift leaf.o -o again.json
cmp again.json lifted/leaf.json
jq '(.sections[] | select(.kind == "code").bytes) |= sub("44332211"; "2a000000") | .lines[].rows[].line += 1000' again.json >edited.json
linux edited.json -k shared -o edited.so
same "$(answer elf edited.so leaf)" 42
llvm-symbolizer --obj=edited.so --basenames "0x$(llvm-nm edited.so | awk '$3 == "leaf" { print $1 }')" >line.txt
has line.txt '^leaf\.c:1002:'

cat >picked.c <<'END'
static int quick(void) { return 42; }
static void *resolver(void) { return quick; }
int picked(void) __attribute__((ifunc("resolver")));
int run(void) { return picked(); }
END
cat >roster.c <<'END'
__attribute__((section("roster"), used)) static int a = 40, b = 2;
extern int __start_roster[], __stop_roster[];
int run(void) { int sum = 0; for (int *p = __start_roster; p < __stop_roster; p++) sum += *p; return sum; }
END
gcc -O1 -fPIC -c picked.c roster.c
for name in picked roster; do
  "$DOWNHAUL" lift $name.o -o $name.json
  linux $name.json -k shared -o $name.so
  same "$(answer elf $name.so run)" 42
done
# Windows has nothing that calls a resolver.
refused 2 'picked([^.]|$)' -- "$DOWNHAUL" lift picked.o -o no.json --to windows-x86_64
refused 1 'edited\.so' -- "$DOWNHAUL" lift edited.so -o no.json
absent no.json

# A section's bounds move with it.
clang --target=x86_64-linux-gnu -O1 -fPIC -c roster.c
"$DOWNHAUL" lift roster.o -o roster.json --to windows-x86_64
library_for coff roster.dll roster.json
same "$(answer coff roster.dll run)" 42

as --execstack -o stack.o <<<'ret'
assemble open <<<'.section .open, "awx"; ret'
assemble first <<<'.text; f: ret; .section .preinit_array, "aw"; .quad f'
clang -flto -c leaf.c -o bitcode.o
clang --target=i686-linux-gnu -c leaf.c -o narrow.o
llvm-ar rc archive.a leaf.o
for row in '2 stack.o executable.stack' '2 open.o \.open.*writable' '2 bitcode.o LTO' '2 narrow.o 386' '1 archive.a archive' \
  '2 first.o preinit_array --to darwin-x86_64' '1 leaf.o x86_64.*aarch64 --to linux-aarch64'; do
  read -r status file reason flags <<<"$row"
  refused "$status" "$file" "$reason" -- "$DOWNHAUL" lift "$file" -o no.json $flags
done
absent no.json
refused 1 'leaf\.o' -- "$DOWNHAUL" lift leaf.o -o leaf.o
"$DOWNHAUL" lift leaf.o | cmp - again.json
