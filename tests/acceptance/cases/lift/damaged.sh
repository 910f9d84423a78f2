# An object that is cut short exits 1 with its name and leaves nothing, and one with changed bytes is lifted or gets an error.
source "$ACCEPTANCE/support/lift.bash"
throwing_source
for triple in x86_64-linux-gnu riscv64-linux-gnu x86_64-w64-mingw32 aarch64-pc-windows-msvc arm64-apple-macos13 x86_64-apple-macos13; do
  clang --target=$triple -O1 -gdwarf -c twin.cpp -o $triple.o
done
python - ./*.o <<'END'
import os, pathlib, random, subprocess, sys
chance = random.Random(1)
for name in sys.argv[1:]:
    whole = pathlib.Path(name).read_bytes()
    copies = [(whole, {0})] + [(whole[:size], {1}) for size in [*range(0, len(whole), len(whole) // 8 + 1), len(whole) - 1]]
    for _ in range(40):
        changed = bytearray(whole)
        for at in chance.sample(range(len(whole)), 4): changed[at] = chance.choice([0, 0x7f, 0xff, changed[at] ^ 1])
        copies.append((changed, {0, 1, 2}))
    for data, statuses in copies:
        pathlib.Path('spoilt.obj').write_bytes(data)
        done = subprocess.run([os.environ['DOWNHAUL'], 'lift', 'spoilt.obj', '-o', 'out.json'], stderr=subprocess.PIPE)
        assert done.returncode in statuses and b'internal error' not in done.stderr, (name, done)
        if done.returncode: assert b'spoilt.obj' in done.stderr and not os.path.exists('out.json'), (name, done)
        else: os.remove('out.json')
END
