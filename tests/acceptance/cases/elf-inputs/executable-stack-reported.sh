# An object that makes the stack executable is named, with no flag asking for that.
source "$ACCEPTANCE/support/program.bash"
start_object
echo '.globl main; main: ret; .section .note.GNU-stack, "x", @progbits' >trampoline.s
gcc -c trampoline.s
refused 1 'trampoline\.o' 'executable stack|stack executable' -- "$LD_GNU" --fatal-warnings start.o trampoline.o -o program
"$LD_GNU" --fatal-warnings start.o trampoline.o -z execstack -o program
"$LD_GNU" --fatal-warnings start.o trampoline.o --no-warn-execstack -o program

# So is code that does not say, for which GNU ld would make it executable, and code that is writable.
as -o silent.o <<<'.globl main; main: ret'
exits 0 "$LD_GNU" start.o silent.o -o program
has err.txt 'silent\.o has no \.note\.GNU-stack'
readelf -lW program >segments.txt
has segments.txt 'GNU_STACK.* RW '
"$LD_GNU" --fatal-warnings start.o silent.o -z noexecstack -o program
assemble patched <<<'.section .patched, "awx"; .globl main; main: ret'
exits 0 "$LD_GNU" start.o patched.o -o program
has err.txt '\.patched is both writable and executable'
assemble near <<<'.globl main; main: ret; .data; .byte 1'
exits 0 "$LD_GNU" start.o near.o -Ttext=0x500000 -Tdata=0x500100 -o program
has err.txt 'segment at 0x500000 is both writable and executable'
