# Code that Windows' unwinder would misread exits 1, naming the function. What it can be told, it is.
source "$ACCEPTANCE/support/pe.bash"
source "$ACCEPTANCE/support/neutral.bash"
link() { "$DOWNHAUL" link run.json -o run.dll -t "windows-$1" -k shared; }
refused() {
  exits 1 link "$1"
  has err.txt "function run: .*$2"
  "$DOWNHAUL" link run.json -o librun.so -t "linux-$1" -k shared
}
RBX='[{"end": 1, "op": "save", "registers": ["rbx"], "cfa_offset": -16, "grow": 8}, {"end": 5, "op": "grow", "bytes": 32}]'
START='push %rbx; sub $32, %rsp'
STATED='.frames[0].epilogues = [{start: 5, "end": 16, steps: [{"end": 9, op: "shrink", bytes: 32},
  {"end": 15, op: "restore", registers: ["rbx"], shrink: 8}]}]'
for filter in . "$STATED"; do
  framed x86_64 "$RBX" "$filter" <<<"$START"'; add $32, %rsp; mov $42, %eax; pop %rbx; ret'
  refused x86_64 'offset 9 .* no epilogue to Win64'
done
framed x86_64 "$RBX" <<<"$START"'; add $32, %rsp; pop %rbx; jmp *%rax'
refused x86_64 'REX\.W'
framed x86_64 "$RBX" <<<"$START"'; push %rax; call *%rcx; add $40, %rsp; pop %rbx; ret'
refused x86_64 'needs a frame register'
framed x86_64 "$RBX" '.frames[0].personality = "run"' <<<"$START"'; call *%rcx; add $32, %rsp; pop %rbx; ret'
refused x86_64 'returns into an epilogue'
framed x86_64 '[{"end": 6, "op": "grow", "bytes": 40}]' <<<'jz 1f; sub $40, %rsp; call *%rcx; 1: ret'
refused x86_64 'call that ends at 8 .* put a trap'

framed x86_64 "$RBX" <<<"$START"'; add $32, %rsp; pop %rbx; rex64 jmp *%rcx'
link x86_64
framed x86_64 "$RBX" <<<"$START"'; mov $42, %eax; add $16, %rsp; add $16, %rsp; pop %rbx; ret'
link x86_64
wine_stepper
prints '42 in 7 steps' stepper.exe run.dll run

RECORD='{"end": 4, "op": "save", "registers": ["x29", "x30"], "cfa_offset": -16, "grow": 16}'
framed aarch64 "[$RECORD"', {"end": 8, "op": "set_frame", "register": "x29"},
  {"end": 12, "op": "save", "registers": ["x19", "x20"], "cfa_offset": -32, "grow": 16}]' <<'END_OF_CODE'
  stp x29, x30, [sp, -16]!; mov x29, sp; stp x19, x20, [sp, -16]!
  sub sp, sp, x0; blr x1; sub sp, x29, 16; ldp x19, x20, [sp], 16; ldp x29, x30, [sp], 16; ret
END_OF_CODE
refused aarch64 'offset 16, .* set x29 last'
framed aarch64 "[$RECORD]" <<<'stp x29, x30, [sp, -16]!; sub sp, sp, 16; blr x1; add sp, sp, 16; ldp x29, x30, [sp], 16; ret'
refused aarch64 'needs a frame register'

echo 'an early exit lies after the epilogue' >&2
framed aarch64 "[${RECORD/4,/8,}]" <<<'cbz x0, 1f; stp x29, x30, [sp, -16]!; blr x1; ldp x29, x30, [sp], 16; ret; 1: mov w0, 1; ret'
link aarch64
llvm-readobj --unwind run.dll | sed -n '/EpilogueScopes \[/,$p' | sed -nE 's/.*(StartOffset: |; )//p' | paste -sd'|' >scopes.txt
same "$(<scopes.txt)" '3|ldp x29, x30, [sp], #16|nop|nop|end'
