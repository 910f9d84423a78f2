# An AArch64 or RISC-V object with damaged fields links or is refused; it never crashes the linker.
cat >all.c <<'E2'
__asm__(".set __mach_needs_dit, 1; .globl rom; .set rom, 0x20000000");
__thread int local = 1;
extern int absent __attribute__((weak));
extern char end[] __asm__("__load_stop_.data");
int rom(int), count = 2;
__attribute__((noinline, aligned(32))) int step(int n) { return n ? rom(n) + local : count++; }
int _start(int n) { return step(n) + step(*end) + absent; }
E2
sed 's/.set __mach_needs_dit, 1;//' all.c >plain.c
flags=(-O1 -g -fPIE -fasynchronous-unwind-tables -c)
clang --target=aarch64-linux-gnu -mbranch-protection=standard "${flags[@]}" -fPIC all.c -o aarch64.o
clang --target=riscv64-linux-gnu -march=rv64gc -mtls-dialect=desc "${flags[@]}" -fPIC all.c -o riscv64.o
clang --target=riscv32-unknown-elf -march=rv32imac "${flags[@]}" plain.c -o riscv32.o
printf '%s\n' 'region = rom,0xff0,0x100000,rx' 'region = ram,0x1000000,0x100000,rw' 'load-region = .data,rom' >board.layout
ulimit -v 8000000
python - <<'E2'
import os, random, subprocess
random.seed(int(os.environ.get('SEED', 1)))
WORDS = [0, 1, 2, 4, 43, 51, 0xff8, 0x7fffffff, 0x80000000, 0xffffffff, 2**63, 2**64 - 1, 2**64 - 4]
OUTPUTS = [[], ['--layout', 'board.layout'], ['--layout', 'board.layout', '--format', 'flat']]
for arch in 'aarch64', 'riscv64', 'riscv32':
    whole = open(f'{arch}.o', 'rb').read()
    for turn in range(int(os.environ.get('TURNS', 90))):
        damaged = bytearray(whole)
        for _ in range(random.randint(1, 6) if turn >= len(OUTPUTS) else 0):
            size = random.choice([1, 4, 8])
            at = random.randrange(0, len(whole) - 8, min(size, 4))
            damaged[at:at + size] = random.choice([*WORDS, random.getrandbits(8)]).to_bytes(8, 'little')[:size]
        open('damaged.o', 'wb').write(damaged)
        command = [os.environ['DOWNHAUL'], 'link', 'damaged.o', '-t', f'freestanding-{arch}', '-k', 'bin', '-o', 'out',
                   '--map', 'map', '--threads', '1', *OUTPUTS[turn % len(OUTPUTS)]]
        done = subprocess.run(command, capture_output=True, timeout=120)
        is_clean = b'panicked' not in done.stderr and b'internal error' not in done.stderr
        assert is_clean and done.returncode in ((0,) if damaged == whole else (0, 1, 2, 3)), (arch, turn, done)
E2
