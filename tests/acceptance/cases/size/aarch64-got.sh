# On AArch64, a load through the GOT of a symbol that is bound at link time becomes an address computation; the rest stay loads.
source "$ACCEPTANCE/support/cross.bash"
source "$ACCEPTANCE/support/size.bash"
arch=aarch64
cat >get.s <<'E'
.macro getter name
.globl get_\name
.type get_\name, %function
get_\name: adrp x0, :got:\name
  ldr x0, [x0, :got_lo12:\name]
  ret
.size get_\name, . - get_\name
.endm
.irp name, near, far, environ, absent, absolute; getter \name; .endr
.weak absent
E
cat >main.c <<'E'
int printf(const char *, ...);
void *get_near(void), *get_far(void), *get_environ(void), *get_absent(void), *get_absolute(void);
extern char **environ;
int near = 1;
int main(void) { printf("%d %d %d %d %p", get_near() == &near, *(int *)get_far(), get_environ() == &environ, !get_absent(), get_absolute()); }
E
printf '%s\n' '.data' '.space 3 << 20' '.globl far, absolute' 'far: .long 7' 'absolute = 0x1234' >far.s
cross -O1 -Wa,--noexecstack -c get.s far.s main.c
code() { llvm-objdump --disassemble-symbols="$2" "$1" >code.txt; has code.txt ret; }
cross -pie main.o get.o far.o -o main
same "$(emulated ./main)" '1 7 1 1 0x1234'
code main get_near,get_far; lacks code.txt ldr

cross -pie main.o get.o far.o -Wl,--no-relax -o main
code main get_near; has code.txt ldr
# In a library, another module may take the symbol's place.
cross -shared get.o far.o -o libget.so
code libget.so get_far; has code.txt ldr

# A stray half may branch into a pair, so that pair stays. Folding leaves both halves of a load at one entry.
assemble_for aarch64-linux-gnu split <<'E'
.macro function name
.section .text.\name, "ax"
.globl \name
\name:
.endm
function stray; adrp x0, :got:near; b inside
function pair; adrp x0, :got:near
inside: ldr x0, [x0, :got_lo12:near]; ret
.irp twin, a, b
function leaf_\twin; mov w0, 3; ret
function page_\twin; adrp x0, :got:leaf_\twin; ret
.endr
function whole; mov x9, x30; bl page_b; ldr x0, [x0, :got_lo12:leaf_b]; ret x9
E
cat >split.c <<'E'
int near, *stray(void), (*whole(void))(void);
int main(void) { return stray() == &near ? whole()() : 1; }
E
cross split.c split.o -Wl,--icf=all -o split
exits 3 emulated ./split
same "$(folded split leaf page)" leaf
