# However code or data reaches a weak symbol that nothing defines, it finds address 0, or the link is refused.
source "$ACCEPTANCE/support/cross.bash"
# probe SOURCE: writes probe.o.
probe() { assemble_for "$arch-linux-gnu" probe <<<".weak absent; .globl probe; probe: $1"; }
build() { if [[ $arch == x86_64 ]]; then gcc -B"$LD_DIR" "$@"; else cross "$@"; fi; }
run() { if [[ $arch == x86_64 ]]; then "$@"; else emulated "$@"; fi; }
# gives NUMBER SOURCE: the code returns that, wherever the program lies.
gives() {
  local kind
  probe "$2"
  for kind in -pie -no-pie; do
    build $kind -DWANTED="$1" main.c probe.o -o program
    exits 0 run ./program
  done
}
# is_refused SOURCE: an image that moves cannot hold this, and one at a fixed address can.
is_refused() {
  local kind
  probe "$1"
  for kind in -pie -shared; do
    exits 1 "$LD_GNU" $kind -e probe probe.o -o program
    has err.txt 'against absent'
  done
  "$LD_GNU" -e probe probe.o -o program
}
echo 'long probe(void); int main(void) { return probe() != WANTED; }' >main.c

arch=x86_64
gives 0 'lea absent(%rip), %rax; ret'
gives 8 'lea absent+8(%rip), %r11; mov %r11, %rax; ret'
gives 0 'mov absent@GOTPCREL(%rip), %rax; ret; call absent'
is_refused 'mov absent(%rip), %eax'
is_refused 'movabs $absent@GOTOFF, %rax'
is_refused '.data; .long absent - .'
is_refused '.hidden absent; .data; .long absent@PLT - .'

arch=aarch64
gives 0 'adrp x0, absent; add x0, x0, :lo12:absent; ret'
gives 0x1008 'adrp x0, absent + 0x1008; add x0, x0, :lo12:absent + 0x1008; ret'
gives 8 '.hidden absent; adr x0, absent + 8; b absent; ret'
is_refused 'movz x0, :prel_g1:absent'
is_refused '.data; .word absent - .'

arch=riscv64
gives 8 'lla a0, absent + 8; ret'
is_refused '.data; .reloc ., R_RISCV_32_PCREL, absent; .word 0'
is_refused '.data; .word absent - probe'
