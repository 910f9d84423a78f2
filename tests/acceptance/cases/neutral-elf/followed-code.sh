# An unwind table is true at each instruction of code that pushes arguments, never returns, or holds tables and constants.
source "$ACCEPTANCE/support/neutral.bash"
RBX='{"end": 1, "op": "save", "registers": ["rbx"], "cfa_offset": -16, "grow": 8}'
# rows ARCH: prints each row of run's table that changes the CFA, as its offset and the CFA.
rows() {
  "$DOWNHAUL" link run.json -o run.o -t "linux-$1" -k object
  llvm-dwarfdump --eh-frame run.o | sed -nE 's/^ +0x(\w+): CFA=([^:]+).*/\1 \2/p' | uniq -f1 | paste -sd' '
}

echo 'arguments are pushed, with no frame register' >&2
framed x86_64 "[$RBX]" <<<'push %rbx; push %rdi; push %rsi; call *%rax; add $16, %rsp; pop %rbx; ret'
same "$(rows x86_64)" '0 RSP+8 1 RSP+16 2 RSP+24 3 RSP+32 9 RSP+16 a RSP+8'

echo 'a call that does not return is followed by an early exit' >&2
framed x86_64 "[${RBX/1,/3,}]" <<<'jz 1f; push %rbx; call *%rax; nop; 1: xor %eax, %eax; ret'
same "$(rows x86_64)" '0 RSP+8 3 RSP+16 6 RSP+8'

echo 'the same, where the frame states its epilogue and not the exit' >&2
framed x86_64 "[${RBX/1,/3,}]" '.frames[0].epilogues = [{start: 3, "end": 5, steps: [{"end": 4, op: "restore", registers: ["rbx"], shrink: 8}]}]' \
  <<<'jz 1f; push %rbx; pop %rbx; ret; 1: xor %eax, %eax; ret'
same "$(rows x86_64)" '0 RSP+8 3 RSP+16 4 RSP+8'

echo 'a table and a constant lie in the code, and look like pops and returns' >&2
framed x86_64 "[$RBX]" <<'END_OF_CODE'
  push %rbx; lea 1f(%rip), %rax; movslq (%rax,%rdi,4), %rcx; add %rcx, %rax; jmp *%rax
1: .long 2f - 1b, 4f - 1b
2: movsd 3f(%rip), %xmm0; pop %rbx; ret
3: .quad 0xc35bc35bc35bc35b
4: pop %rbx; xor %eax, %eax; ret
END_OF_CODE
same "$(rows x86_64)" '0 RSP+8 1 RSP+16 22 RSP+8 23 RSP+16 2c RSP+8'

echo 'a table that lies elsewhere is used before the prologue' >&2
framed x86_64 "[${RBX/1,/6,}]" <<<'jmp *(%rsi,%rdi,8); nop; nop; push %rbx; call *%rax; pop %rbx; ret; xor %eax, %eax; ret'
same "$(rows x86_64)" '0 RSP+8 6 RSP+16 9 RSP+8'

echo 'a large frame is freed through a register' >&2
framed aarch64 '[{"end": 12, "op": "grow", "bytes": 1048592}]' \
  <<<'mov x16, 16; movk x16, 16, lsl 16; sub sp, sp, x16; mov x17, 16; movk x17, 16, lsl 16; add sp, sp, x17; add w0, w0, 1; ret'
same "$(rows aarch64)" '0 WSP c WSP+1048592 18 WSP'
framed riscv64 '[{"end": 12, "op": "grow", "bytes": 65552}]' <<<'li t0, 65552; sub sp, sp, t0; li t1, 65552; add sp, sp, t1; li a0, 1; ret'
same "$(rows riscv64)" '0 X2 c X2+65552 18 X2'

echo 'a callee drops its arguments, and the frame register is restored from the stack pointer' >&2
framed aarch64 '[{"end": 4, "op": "save", "registers": ["x29", "x30"], "cfa_offset": -16, "grow": 16},
  {"end": 8, "op": "set_frame", "register": "x29"}]' \
  <<<'stp x29, x30, [sp, -16]!; mov x29, sp; sub sp, sp, 32; blr x0; sub sp, sp, 32; add sp, sp, 32; ldp x29, x30, [sp], 16; ret'
same "$(rows aarch64)" '0 WSP 4 WSP+16 8 W29+16 1c WSP'

refused() {
  exits 1 "$DOWNHAUL" link run.json -o librun.so -t linux-x86_64 -k shared
  has err.txt "function run: $1"
}
framed x86_64 "[$RBX]" <<<'push %rbx; jz 1f; push %rax; 1: call *%rax; pop %rbx; ret'
refused 'its epilogues cannot be inferred: at offset 4, two paths meet with different frames; state them'
framed x86_64 "[$RBX]" <<<'push %rbx; call *%rax; ret'
refused 'its epilogues cannot be inferred: at offset 3, the function is left before'
framed x86_64 "[$RBX]" <<<'push %rbx; sub %rdi, %rsp; add %rdi, %rsp; pop %rbx; ret'
refused 'its frame is not true of its code: at offset 1, .* no frame register is set'
framed x86_64 '[{"end": 5, "op": "grow", "bytes": 8}]' <<<'nop; sub $24, %rsp; add $24, %rsp; ret'
refused 'its frame is not true of its code: at offset 5, the stack pointer is 32 bytes below the CFA, and the frame says 16'
