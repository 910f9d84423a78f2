# Random bytes as code, and random changes to code and relocations, give a report or an error.
source "$ACCEPTANCE/support/timing.bash"
cat >in.c <<'END'
static int half(int a, int b) { return a / b; }
int (*pointer)(int, int) = half;
int run(int n, int a, double x) {
  switch (n) { case 0: return pointer(a, n); case 1: return a % 7; case 2: return x * a; case 3: return run(a, n, x) + 1; case 4: return ~a; }
  return 0;
}
END
cat >spoil.py <<'END'
import os, random, subprocess, sys
target, kind, rounds = sys.argv[1], sys.argv[2], 25
generator, sound, reports = random.Random(target), open("in.o", "rb").read(), 0
for _ in range(rounds):
    spoilt = bytearray(sound)
    for _ in range(generator.randrange(1, 5)):
        spoilt[generator.randrange(64, len(sound) * 2 // 3)] = generator.randrange(256)
    open("spoilt.o", "wb").write(spoilt)
    link = subprocess.run([os.environ["DOWNHAUL"], "link", "spoilt.o", "-t", target, "-k", kind, "-o", "out", "--no-gc-sections",
                           "--needs-dit", "spoilt.o", "--timing-report", "report.json"], capture_output=True, timeout=60)
    assert link.returncode in (0, 1, 2) and b"panicked" not in link.stderr and b"internal" not in link.stderr, link.stderr
    reports += link.returncode == 0
assert reports > 0
END
for row in {x86_64,aarch64,riscv64}-linux-gnu:linux x86_64-pc-windows-gnu:windows x86_64-apple-macos13:darwin wasm32-unknown:freestanding; do
  kind=shared
  [[ $row != wasm32* ]] || kind=module
  clang --target="${row%:*}" -O1 -fvisibility=hidden -c in.c
  python spoil.py "${row#*:}-${row%%-*}" $kind
done

python -c 'import random
generator = random.Random(1)
for i in range(3000): print(f".type f{i}, @function; f{i}: .byte", *(f"{byte}," for byte in generator.randbytes(31)), 0)' >random.s
for arch in x86_64 aarch64 riscv64; do
  clang --target=$arch-linux-gnu -Wa,--noexecstack -c random.s
  exits 0 "$DOWNHAUL" link random.o -t linux-$arch -k shared -o out --no-gc-sections --needs-dit random.o --timing-report report.json
  json report.json '[.hazards, .undecoded | length > 0]' '[true,true]'
done
