# Immediates, pools and tables are not decoded, the code after them is, and code that cannot be decoded is never clean.
source "$ACCEPTANCE/support/timing.bash"
# audit ARCH ARG... <SOURCE
audit() {
  clang --target="$1-linux-gnu" -Wa,--noexecstack -c -x assembler - -o in.o
  "$DOWNHAUL" link in.o -t "linux-$1" -k shared -o lib.so --no-gc-sections --needs-dit in.o --timing-report report.json "${@:2}"
}
AT='"\(.function)+\(.offset) \(.instruction // .kind)"'

# f7 f1 c3 is `div %ecx; ret`.
exits 0 audit x86_64 <<'END'
.macro function name; .type \name, @function; \name:
.endm
function immediate; mov $0xc3f1f7, %eax; ret
function skipped; jmp 1f; .byte 0xf7, 0xf1; 1: ret
function literal; mov 1f(%rip), %eax; ret; 1: .long 0xc3f1f7
function indexed; lea 1f(%rip), %rax; movzbl (%rax,%rdi), %eax; ret; 1: .long 0xc3f1f7, 0xc3f1f7
function late; ret; idiv %ecx; ret
function choice; lea 1f(%rip), %rdx; movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax
1: .long 2f - 1b, 3f - 1b
2: ret
3: sqrtsd %xmm0, %xmm0; ret
function dispatch; lea pointers(%rip), %rax; jmp *(%rax,%rdi,8)
function either; lea late(%rip), %rax; test %esi, %esi; je 1f; mov %rdi, %rax; 1: call *%rax; ret
.section .data.rel.ro, "aw"; pointers: .quad late, literal
END
hazards "$AT" 'choice+25 sqrtsd,dispatch+7 indirect,either+14 indirect,late+1 idiv'
lacks err.txt .

exits 0 audit aarch64 <<'END'
.arch armv8.4-a+sve; .type f, @function
f: ldr w0, 1f; cbz w0, 2f; ret
1: .word 0x1ac10800
2: .word 0x1ac10c00
sdiv z0.s, p0/m, z0.s, z1.s; fdiv z0.d, p0/m, z0.d, z1.d; add z0.s, z0.s, z1.s; fmov d0, x0; msr dit, 1; ret
END
hazards "$AT" 'f+16 sdiv,f+20 sdiv,f+24 fdiv'
lacks err.txt .

exits 0 audit riscv64 <<'END'
.option arch, +v, +zkn; .option norvc; .type f, @function
f: aes64es a0, a0, a1; vremu.vx v1, v2, a0; vfsqrt.v v1, v2; jal t0, outlined; ret
.word 0x02b54533
outlined: fmv.x.d a0, fa0; jr t0
END
hazards "$AT" 'f+4 vremu.vx,f+8 vfsqrt.v'
lacks err.txt .

for row in 'x86_64 .byte 6' 'aarch64 .inst 0xffffffff' 'riscv64 .insn 0x0000000b'; do
  source=".type odd, @function; odd: ${row#* }; ret"
  exits 0 audit "${row%% *}" <<<"$source"
  has err.txt 'warning.*in odd .*cannot be decoded'
  json report.json .undecoded '[{"function":"odd","input":"in.o","offset":0}]'
  refused 1 'in odd .*cannot be decoded' -- audit "${row%% *}" --deny-timing-hazards <<<"$source"
done
