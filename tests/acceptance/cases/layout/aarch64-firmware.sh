# AArch64 firmware calls between ROM and a RAM more than 4 GiB away, through thunks that count against their regions.
source "$ACCEPTANCE/support/cross.bash"
printf '%s\n' 'region = rom,0x1000,0x1000,rx' 'region = ram,0x200000000,0x1000,rwx' 'section = .text.boot' \
  'run-region = .fast,ram' 'load-region = .fast,rom' >board.layout
assemble_for aarch64-none-elf start <<'E2'
.globl _start, slow, fast
slow: add x0, x0, 2; ret
.section .text.boot, "ax"
_start: ldr x1, =__load_start_.fast; ldr x2, =__run_start_.fast; ldr x3, =__run_stop_.fast
1: ldr w4, [x1], 4; str w4, [x2], 4; cmp x2, x3; b.lo 1b
bl fast; b .
.section .fast.one, "ax"
fast: mov x0, 40; b slow
E2
"$DOWNHAUL" link start.o -t freestanding-aarch64 -k bin --format flat --layout board.layout -o image
python - <<'E2'
import unicorn
cpu = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
cpu.mem_map(0x1000, 0x1000)
cpu.mem_map(0x200000000, 0x1000)
cpu.mem_write(0x1000, open('image', 'rb').read())
cpu.emu_start(0x1000, 0, count=200)
assert cpu.reg_read(unicorn.arm64_const.UC_ARM64_REG_X0) == 42
E2
