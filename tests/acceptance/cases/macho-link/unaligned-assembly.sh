# An arm64 function from an assembly file that states no alignment is still placed on a 4-byte boundary.
source "$ACCEPTANCE/support/macho.bash"
printf '.globl _label\n_label: .ascii "odd"\n.subsections_via_symbols\n' >text.s
printf '.globl _answer\n_answer: mov w0, #42\n ret\n.subsections_via_symbols\n' >answer.s
echo 'int answer(void); int (*volatile pointer)(void) = answer; int main(void) { return pointer(); }' >main.c
compile text.s answer.s main.c
darwin_ld main.o text.o answer.o -o main
(( $(address main _answer) % 4 == 0 ))
exits 42 macho-run main
