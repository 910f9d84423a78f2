# A relocation against an import has the value that the loader's binding gives it, or is refused.
source "$ACCEPTANCE/support/cross.bash"
source "$ACCEPTANCE/support/gnu.bash"
echo 'int numbers[5]; __thread int per_thread; int function(void) { return 7; }' >lib.c
# is_refused REGEX SOURCE: a library cannot hold this.
is_refused() {
  assemble_for "$arch-linux-gnu" use <<<"$2"
  rejects 1 -shared use.o libimports.so
  has err.txt "$1"
}

arch=x86_64
link -shared -fPIC lib.c -o libimports.so
is_refused 'function leads past the start' 'call function@PLT + 4'
is_refused 'per_thread uses the local-dynamic model' 'mov per_thread@dtpoff(%rax), %eax'
is_refused 'unknown needs a size' 'mov $unknown@SIZE, %eax'
is_refused 'distance to a fixed address' 'call 0x1234'
# A size in data follows the library that is loaded.
assemble_for x86_64-linux-gnu size <<<'.data; .globl size; size: .quad numbers@SIZE + 1'
echo 'extern long size; int main(void) { return size; }' >size.c
link size.c size.o ./libimports.so -o size
exits 21 ./size
sed 's/\[5\]/[6]/' lib.c | link -shared -fPIC -xc - -o libimports.so
exits 25 ./size

arch=aarch64
cross -shared -fPIC lib.c -o libimports.so
is_refused 'function leads past the start' 'b function + 4'
is_refused 'per_thread uses the local-dynamic model' 'add x0, x0, :dtprel_lo12:per_thread'

arch=riscv64
cross -shared -fPIC lib.c -o libimports.so
is_refused 'function leads past the start' 'j function + 4'
is_refused 'has an addend' '1: auipc a0, %got_pcrel_hi(numbers + 4); ld a0, %pcrel_lo(1b)(a0)'
is_refused 'R_RISCV_ADD32 against numbers cannot be used' 'here: nop; .data; .word numbers - here'
is_refused 'R_RISCV_ADD32 against here is not position-independent' 'here: nop; .data; .reloc ., R_RISCV_ADD32, here; .word 0'
is_refused 'out of range: 300 is not from -128 to 255' 'a: .space 300; b: .data; .reloc ., R_RISCV_ADD8, b; .reloc ., R_RISCV_SUB8, a; .byte 0'
is_refused 'out of range: 300 is not from 0 to 127' 'a: .space 300; b: .section .lengths
.reloc ., R_RISCV_SET_ULEB128, b; .reloc ., R_RISCV_SUB_ULEB128, a; .byte 0'
# In an executable, a difference leads to the copy, or to the PLT entry.
assemble_for riscv64-linux-gnu distances <<<'.section .rodata; .globl distances
distances: .word numbers - distances, function - distances'
echo 'extern const int distances[2]; extern int numbers[]; int function(void);
int main(void) { char *from = (char *)distances; return (from + distances[0] == (char *)numbers) + ((int (*)(void))(from + distances[1]))(); }' >main.c
for kind in -pie -no-pie; do
  cross $kind main.c distances.o ./libimports.so -o main
  exits 8 emulated ./main
done
