# --to moves AArch64 assembly from ELF to macOS and Windows, with its exports, data, lines and frames.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/exports.bash"
source "$ACCEPTANCE/support/pe.bash"
cat >sum.s <<'END'
.globl run; .type run, %function
run: .cfi_startproc
  stp x29, x30, [sp, -32]!; .cfi_def_cfa_offset 32; .cfi_offset x29, -32; .cfi_offset x30, -24
  stp x19, x20, [sp, 16]; .cfi_offset x19, -16; .cfi_offset x20, -8
  mov x29, sp; .cfi_def_cfa_register x29
  adrp x19, table
  add x19, x19, :lo12:table
  bl forty
  ldr w20, [x19, 4]
  add w0, w0, w20
  ldp x19, x20, [sp, 16]; .cfi_restore x19; .cfi_restore x20
  ldp x29, x30, [sp], 32; .cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30
  ret
.cfi_endproc; .size run, . - run
.globl forty; .hidden forty; .type forty, %function
forty: .cfi_startproc
  mov w0, 40
  ret
.cfi_endproc; .size forty, . - forty
.section .rodata; .balign 4
table: .word 9, 2
END
clang --target=aarch64-linux-gnu -g -Wa,--noexecstack -c sum.s
at_line() { same "$(llvm-symbolizer --obj="$1" --basenames --functions=none --output-style=GNU $(($2 + 20)) | cut -d' ' -f1)" sum.s:8; }

lift_all sum.o -- --to darwin-aarch64
library_for macho sum.dylib lifted/sum.json
same "$(llvm-objdump --macho --exports-trie sum.dylib | awk '/^0x/ { print $2 }')" _run
same "$(answer macho sum.dylib run)" 42
at_line sum.dylib "0x$(llvm-nm sum.dylib | awk '$3 == "_run" { print $1 }')"
# No compact word can say that x19 and x20 lie above the frame record.
llvm-objdump --macho --dwarf=frames sum.dylib >frames.txt
has frames.txt 'CFA=reg29\+32: reg19=\[CFA-16\], reg20=\[CFA-8\], reg29=\[CFA-32\], reg30=\[CFA-24\]'

lift_all sum.o -- --to windows-aarch64
"$DOWNHAUL" link lifted/sum.json -o sum.dll -t windows-aarch64 -k shared
well_formed sum.dll
same "$(exported sum.dll)" run
at_line sum.dll "$(export_address sum.dll run)"
llvm-readobj --unwind sum.dll >unwind.txt
has unwind.txt 'FunctionLength: 44$' 'stp x29, (x30|lr), \[sp, #-32\]!' 'stp x19, x20, \[sp, #16\]' 'mov (fp|x29), sp'
python - <<'END'
import lief, unicorn, unicorn.arm64_const as arm
cpu, image = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM), lief.PE.parse('sum.dll')
cpu.mem_map(0, 0x100000)
for s in image.sections: cpu.mem_write(s.virtual_address, bytes(s.content))
cpu.reg_write(arm.UC_ARM64_REG_SP, 0xf0000)
cpu.reg_write(arm.UC_ARM64_REG_LR, 0x80000)
cpu.emu_start(image.get_export().entries[0].address, 0x80000, count=100)
assert cpu.reg_read(arm.UC_ARM64_REG_W0) == 42
END
