# A compact word describes only the body, so a function that has code outside its frame gets an FDE.
source "$ACCEPTANCE/support/neutral.bash"
RBX='[{"end": 3, "op": "save", "registers": ["rbx"], "cfa_offset": -16, "grow": 8}]'
unwind_data() {
  framed x86_64 "$RBX"
  "$DOWNHAUL" link run.json -o librun.dylib -t darwin-x86_64 -k shared
  llvm-objdump --unwind-info --dwarf=frames librun.dylib >unwind.txt
}
unwind_data <<<'jz 1f; push %rbx; call *%rax; pop %rbx; 1: ret'
has unwind.txt '=0x02020400$'
lacks unwind.txt ' FDE '
unwind_data <<<'jz 1f; push %rbx; push %rdi; push %rsi; call *%rax; add $16, %rsp; pop %rbx; 1: ret'
has unwind.txt '=0x04' 'CFA=reg7\+32'
unwind_data <<<'jz 1f; push %rbx; call *%rax; ud2; 1: xor %eax, %eax; ret'
has unwind.txt '=0x04' ' FDE '
