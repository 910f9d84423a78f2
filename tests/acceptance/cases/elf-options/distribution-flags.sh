# The flags with which distributions build every package: a note that names it, a level, and hardening checks.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int main(void) { return 0; }' >main.c
gcc -c main.c
link main.o '-Wl,--package-metadata=%7B%22type%22:%[quot]deb"%[comma]"name":"demo"}' -Wl,-z,x86-64-v2,--gc-sections \
  -Wl,--error-execstack,--error-rwx-segments -o main
./main
readelf -n main >notes.txt
has notes.txt 'Packaging Metadata: ."type":"deb","name":"demo".' 'ISA needed:.*x86-64-v2'
rejects 1 main.o '--package-metadata={'

as -o stack.o <<<'.section .note.GNU-stack, "x"'
exits 0 link main.o stack.o -Wl,--warn-execstack -o main
has err.txt 'stack.o asks for an executable stack'
exits 1 link main.o stack.o -Wl,--error-execstack -o main
link main.o stack.o -Wl,--error-execstack,--no-warn-execstack -o main

as -o patched.o <<<'.section .patched, "awx"; ret'
exits 1 link main.o patched.o -Wl,--error-rwx-segments -o main
has err.txt '\.patched is both writable and executable'
