# A lifted ELF object makes a library with the same symbols, versions, notes and marks, and another image can replace the same functions.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/program.bash"
cat >a.c <<'END'
#include <string.h>
__attribute__((noinline)) int open_door(void) { return 1; }
__attribute__((visibility("protected"), noinline)) int closed_door(void) { return 2; }
__attribute__((visibility("hidden"))) int secret(void) { return 4; }
int other_name(void) __attribute__((alias("secret")));
int old_sum(void) { return 5; }
int new_sum(void) { return 6; }
__asm__(".symver old_sum, sum@V1; .symver new_sum, sum@@V2; .symver memcpy, memcpy@GLIBC_2.2.5");
__asm__(".globl limit; .set limit, 4096; .set __mach_needs_dit, 1");
__asm__(".pushsection .note.mine, \"a\", @note; .balign 4; .long 3, 4, 7; .asciz \"me\"; .balign 4; .long 99; .popsection");
__asm__(".pushsection .remarks; .asciz \"not loaded\"; .popsection");
__attribute__((retain, used, section(".data.spare"))) static const char *spare = "kept anyway";
extern int absent(void) __attribute__((weak));
extern const char __mach_dit_required;
void copy(void *to, const void *from, size_t n) { memcpy(to, from, n); }
int run(void) { return absent ? 0 : 100 * __mach_dit_required + 10 * open_door() + closed_door(); }
END
echo '__attribute__((used)) static int spare = 1;' >b.c
gcc -O1 -fPIC -fcf-protection -c a.c b.c
# Two locals now have one name.
ld -r a.o b.o -o both.o
"$DOWNHAUL" lift both.o -o both.json
neutral both.json both.o
echo 'V1 { global: *; }; V2 {} V1;' >versions
library() { "$LD_GNU" -shared "$1" "$(gcc -print-file-name=libc.so.6)" --gc-sections --version-script versions -soname libboth.so -o "$2"; }
library both.o native.so
library both.json libboth.so
table() { llvm-readelf --dyn-syms "$1" | awk 'NR > 4 { print $3, $4, $5, $6, $7 == "UND", $8 }' | sort; llvm-readelf -n -p .remarks "$1"; }
diff <(table native.so) <(table libboth.so) >&2
has libboth.so 'kept anyway'
echo 'int run(void); int open_door(void) { return 3; } int closed_door(void) { return 9; } int main(void) { return run(); }' >main.c
gcc main.c libboth.so -Wl,-rpath,'$ORIGIN' -o main
exits 132 ./main

# An object that downhaul has lowered keeps its imports, and lifts again.
jq '.imports += [{symbol: "cbrt", library: "math"}] | .symbols += [{name: "cbrt", kind: "function"}]' both.json >more.json
linux more.json -k object -o lowered.o
"$DOWNHAUL" lift lowered.o -o again.json
json again.json '[.imports[].symbol] | sort' '["cbrt","memcpy"]'
json again.json .needs_dit true
