# A relocation in read-only code is refused until -z notext, and -z nocopyreloc refuses a copy of a library's data.
source "$ACCEPTANCE/support/gnu.bash"
as -o text.o <<<'.globl get; .type get, @function; get: movabs $value, %rax; mov (%rax), %eax; ret
  .data; .globl value; .type value, @object; .size value, 4; value: .long 8; .section .note.GNU-stack'
rejects 1 -shared -z text text.o
has err.txt value 'text\.o'
exits 0 "$LD_GNU" -shared -z notext --warn-textrel text.o -o libtext.so
has err.txt DT_TEXTREL
"$LD_GNU" -shared -z notext --fatal-warnings text.o -o libtext.so
echo 'extern int value; int get(void); int main(void) { return get() + value; }' >main.c
link -fno-pie -no-pie main.c ./libtext.so -o main
exits 16 ./main
exits 1 link -fno-pie -no-pie main.c ./libtext.so -Wl,-z,nocopyreloc -o main
has err.txt value
