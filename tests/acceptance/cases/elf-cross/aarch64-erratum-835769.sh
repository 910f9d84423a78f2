# With the fix for erratum 835769, a 64-bit multiply-accumulate just after a memory access is run from elsewhere.
source "$ACCEPTANCE/support/cross.bash"
arch=aarch64
assemble_for aarch64-linux-gnu start <<'END'
.globl _start
_start: mov x0, 0; mov x1, 2; mov x2, 3; stp x1, x2, [sp, -16]!
ldr x9, [sp];      after_load: madd x0, x1, x2, x0
str x1, [sp];      after_store: smaddl x0, w1, w2, x0
ldr d1, [sp];      after_vector: umaddl x0, w1, w2, x0
prfm plil1keep, [sp]; after_prefetch: msub x9, x8, x8, x9
ldr x1, [sp];      waits: madd x0, x1, x2, x0
ldp x9, x2, [sp];  waits_for_pair: madd x0, x1, x2, x0
ldr x9, [sp];      narrow: madd w0, w1, w2, w0
ldr x9, [sp];      no_sum: mul x3, x1, x2
add x0, x0, x3; mov x8, 93; svc 0
.word 0xf94003e9;  table: .word 0x9b020020
END
# starts SYMBOL...: prints what stands at each.
starts() {
  local symbol
  for symbol; do
    llvm-objdump -d --no-show-raw-insn --disassemble-symbols="$symbol" program | awk '$1 ~ /^[0-9a-f]+:$/ && !n++ { print /\.word/ ? $NF : $2 }'
  done | xargs
}
"$LD_GNU" start.o --fix-cortex-a53-835769 -o program
exits 42 emulated ./program
same "$(starts after_load after_store after_vector after_prefetch)" 'b b b b'
same "$(starts waits waits_for_pair narrow no_sum table)" 'madd madd madd mul 0x9b020020'
"$LD_GNU" start.o --fix-cortex-a53-835769 --no-fix-cortex-a53-835769 -o program
same "$(starts after_load)" madd

# Some systems' gcc asks for it on every link.
echo 'long mix(long *p, long a, long b) { return *p + a * b; }' >lib.c
echo 'long mix(long *, long, long); int main(void) { long n = 2; return mix(&n, 5, 8); }' >main.c
cross -mfix-cortex-a53-835769 -O2 -fPIC -shared lib.c -o libmix.so
cross -mfix-cortex-a53-835769 main.c ./libmix.so -o main
exits 42 emulated ./main
