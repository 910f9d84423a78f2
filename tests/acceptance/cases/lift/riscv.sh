# RISC-V code that was left for the linker to relax is aligned as it asks when it is lifted, with true branches, lines and frames.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/program.bash"
source "$ACCEPTANCE/support/cross.bash"
arch=riscv64
cat >main.s <<'END'
.globl main; .type main, @function
main: .cfi_startproc
  addi sp, sp, -16; .cfi_def_cfa_offset 16
  sd ra, 8(sp); .cfi_offset ra, -8
  j 2f
1: addi a0, a0, %pcrel_lo(3f)
  j 4f
.balign 32
2: call .Laligned
  mv a1, a0
3: auipc a0, %pcrel_hi(.Ldistance)
  j 1b
.balign 16
4: lw a0, 0(a0)
  add a0, a0, a1
  ld ra, 8(sp); .cfi_restore ra
  addi sp, sp, 16; .cfi_def_cfa_offset 0
  ret
.balign 64
.Laligned: auipc a0, 0
  andi a0, a0, 63
  ret
.cfi_endproc; .size main, . - main
.data; .balign 4
.Ldistance: .word 4b - 2b
.section .note.GNU-stack
END
for assembler in 'riscv64-linux-gnu-gcc -march=rv64gc' 'clang --target=riscv64-linux-gnu'; do
  $assembler -g -c main.s
  lift_all main.o
  cross lifted/main.json -o main
  exits 16 emulated ./main
  start=$((0x$(llvm-nm main | awk '$3 == "main" { print $1 }')))
  same "$(llvm-symbolizer --obj=main --basenames --functions=none --output-style=GNU $((start + 48)))" main.s:14
done

throwing_source
echo 'extern "C" int mix(void); int main() { return mix() != 4321; }' >main.cpp
clang --target=riscv64-linux-gnu -O2 -g -fPIC -c throw.cpp twin.cpp main.cpp
lift_all throw.o twin.o main.o
cross lifted/*.json -l:libstdc++.so.6 -shared-libgcc -o main
exits 0 emulated ./main

clang --target=riscv32-unknown-elf -march=rv32imafc -mabi=ilp32f -O2 -g -c -x c - -o small.o <<<'float x; float _start(void) { return x; }'
exits 0 "$DOWNHAUL" lift small.o -o small.json
has err.txt 'link with --abi ilp32f'
"$DOWNHAUL" link small.json -t freestanding-riscv32 -k bin --abi ilp32f -o small
verified small
