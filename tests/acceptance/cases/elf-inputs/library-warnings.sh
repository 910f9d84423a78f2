# The C library's own warnings, such as that a static getpwnam needs shared libraries, reach the user.
source "$ACCEPTANCE/support/gnu.bash"
printf '#include <pwd.h>\nint main(void) { return !getpwnam("nobody"); }\n' >user.c
gcc -B"$LD_DIR" -static user.c -o user 2>err.txt
has err.txt getpwnam

as --noexecstack -o old.o <<'END'
.globl old, fine
old: fine: ret
.section .gnu.warning.old
.asciz "use fine"
END
echo 'void old(void), fine(void); void unused(void) { old(); } int main(void) { fine(); }' >main.c
gcc -ffunction-sections -c main.c
link -shared old.o -Wl,--fatal-warnings -o libold.so
for provider in old.o libold.so; do
  exits 0 link main.o $provider -o main
  has err.txt 'main\.o in unused.* uses old: use fine'
  link main.o $provider -Wl,--gc-sections,--fatal-warnings -o main
done

# One that names no symbol is about its whole object.
as --noexecstack -o whole.o <<<'.section .gnu.warning; .ascii "out of date"'
exits 0 link -shared whole.o -o whole.so
has err.txt 'whole\.o: out of date'
