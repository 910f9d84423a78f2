# On ARM64, branches of each reach go through thunks, and a delay-loaded call keeps its arguments.
source "$ACCEPTANCE/support/pe.bash"
cat >main.s <<'END'
.section .text$a,"xr"
.globl start, back, __delayLoadHelper2
start: mov x19, x30; mov x0, #1; tbz x0, #1, near
back: mov x8, #4000; fmov d7, x8; bl late; ret x19
__delayLoadHelper2: adr x0, 1f; str x0, [x1]; mov x8, #0; fmov d7, x8; ret
1: fmov x1, d7; add x0, x0, x1; add x0, x0, x8; ret
.section .text$b,"xr"
.space 1 << 16
.section .text$c,"xr"
near: add x0, x0, #20; cbnz x0, far
.section .text$d,"xr"
.space 1 << 21
.section .text$e,"xr"
far: add x0, x0, #300; b other
.section .other,"xr"
.p2align 2
other: b back
END
printf '%s\n' '.section .gap,"bxr"' '.space 1 << 27' >gap.s
cat >emulate.py <<'END'
import lief, unicorn, unicorn.arm64_const as arm
cpu, image = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM), lief.PE.parse('main.exe')
base = image.optional_header.imagebase
cpu.mem_map(base, image.optional_header.sizeof_image)
cpu.mem_map(0x100000, 0x10000)
for s in image.sections: cpu.mem_write(base + s.virtual_address, bytes(s.content))
cpu.reg_write(arm.UC_ARM64_REG_SP, 0x110000)
cpu.reg_write(arm.UC_ARM64_REG_LR, 0x100000)
cpu.emu_start(base + image.optional_header.addressof_entrypoint, 0x100000, count=1000)
print(cpu.reg_read(arm.UC_ARM64_REG_W0))
END
clang --target=aarch64-pc-windows-msvc -c main.s gap.s
printf '%s\n' EXPORTS late >late.def
llvm-dlltool -m arm64 -D late.dll -d late.def -l late.lib
"$LD_MSVC" main.o gap.o late.lib /entry:start /delayload:late.dll /out:main.exe
well_formed main.exe
same "$(python emulate.py)" 8321
llvm-readobj --coff-imports --unwind main.exe >dump.txt
has dump.txt DelayImport 'Symbol: late' 'stp x29, x30, \[sp, #-224\]!'
