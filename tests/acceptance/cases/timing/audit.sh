# -v and the map name the marked inputs, and the map lists each change that was made in them, and none from elsewhere.
source "$ACCEPTANCE/support/cross.bash"
code='adrp x0, :tlsdesc:local; ldr x1, [x0, :tlsdesc_lo12:local]; add x0, x0, :tlsdesc_lo12:local; .tlsdesccall local; blr x1
bl far; .balign 4096; .space 4088; adrp x2, far; ldr x3, [sp]; ldr x4, [x2, :lo12:far]
.section .tbss, "awT", %nobits; local: .zero 8'
assemble_for aarch64-linux-gnu marked <<<".set __mach_needs_dit, 1; .globl _start; _start: $code"
assemble_for aarch64-linux-gnu plain <<<"$code"
assemble_for aarch64-linux-gnu far <<<'.globl far; .set far, 0x20000000'
exits 0 "$DOWNHAUL" link marked.o plain.o far.o --no-gc-sections -t linux-aarch64 -k bin -o program --map map.txt -v
has err.txt 'constant-time: marked\.o'
lacks err.txt 'plain\.o'
sed -n '/^marked as/,$p' map.txt >audit.txt
has audit.txt '^marked\.o$' '\.text\+0x0\): R_AARCH64_TLSDESC_ADR_PAGE21 against local is rewritten' \
  '\.text\+0x10\): R_AARCH64_CALL26 against far goes through the thunk' '\.text\+0x2000\): .*843419'
lacks audit.txt 'plain\.o'
same "$(grep -c 'marked\.o:' audit.txt)" 6

# Padding is trimmed even in marked code, and the call stays whole.
assemble_for riscv64-linux-gnu marked -march=rv64gc -mrelax <<<'.set __mach_needs_dit, 1; .globl _start, f; _start: call f; nop; .balign 16; f: ret'
"$DOWNHAUL" link marked.o -t linux-riscv64 -k bin -o program --map map.txt
has map.txt '\.text\+0x10\): R_RISCV_ALIGN'
llvm-objdump -d program >code.txt
has code.txt auipc '0 <f>:'
