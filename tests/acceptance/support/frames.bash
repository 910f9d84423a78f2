# Sourced by the cases in frames.

# ruled ARCH: assembles standard input to run.json. Each named label starts a function, and `run` is exported. A line
# `#: RULE, RULE` changes the rules there; a rule is `cfa REGISTER N`, `saved REGISTER N`, `OP REGISTER`, `OP`, or JSON
# with semicolons for commas.
ruled() {
  cat >ruled.s
  python3 - "$1" <<'END'
import json, subprocess, sys
def run(*command, text=None): return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout
def rule(text):
    if text[0] == '{': return json.loads(text.replace(';', ','))
    op, *rest = text.split()
    return {'op': op} | dict(zip(['register', 'offset' if op == 'cfa' else 'cfa_offset'], rest[:1] + [int(n) for n in rest[1:]]))
lines = [line.strip() for line in open('ruled.s')]
run('llvm-mc', '--triple', sys.argv[1], '-filetype=obj', '-o', 'run.o',
    text=''.join(f'row{n}:\n' if line.startswith('#:') else line + '\n' for n, line in enumerate(lines)))
run('llvm-objcopy', '-O', 'binary', '-j', '.text', 'run.o', 'run.bin')
code = open('run.bin', 'rb').read()
labels = sorted((int(at, 16), name) for at, _, name in map(str.split, run('llvm-nm', 'run.o').splitlines()))
starts = [(at, name) for at, name in labels if not name.startswith(('row', '$', '.'))]
symbols, frames = [], []
for (start, name), (end, _) in zip(starts, starts[1:] + [(len(code), '')]):
    rows = [{'offset': at - start, 'rules': [rule(text.strip()) for text in lines[int(row[3:])][2:].split(',')]}
            for at, row in labels if row.startswith('row') and start <= at < end]
    symbols.append({'name': name, 'kind': 'function', 'section': 'code', 'offset': start, 'size': end - start})
    frames.append({'function': name, 'rows': rows})
json.dump({'schema': 'downhaul.object.v1', 'arch': sys.argv[1], 'sections': [{'name': 'code', 'kind': 'code', 'bytes': code.hex()}],
           'symbols': symbols, 'exports': [{'symbol': 'run'}], 'frames': frames}, open('run.json', 'w'))

END
}

# arm64_stepper DLL NAME: emulates an exported int(void), and at each new instruction unwinds one frame as Microsoft's
# "ARM64 exception handling" says, by llvm-readobj's reading of the codes. Prints the result and the number of instructions.
arm64_stepper() {
  llvm-readobj --unwind "$1" >unwind.txt
  python - "$1" "$2" <<'END'
import re, struct, sys, lief, unicorn, unicorn.arm64_const as arm
image, cpu = lief.PE.parse(sys.argv[1]), unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
base, entries, KEPT = image.optional_header.imagebase, [], [f'x{n}' for n in range(19, 31)] + [f'd{n}' for n in range(8, 16)] + ['sp']
for text in open('unwind.txt').read().split('RuntimeFunction {')[1:]:
    start, size = int(re.search(r'Function: .*?(0x\w+)\)?\n', text)[1], 16), int(re.search(r'FunctionLength: (\d+)', text)[1])
    prologue, *epilogues = [re.findall(r'; (.*)', part.replace('fp', 'x29').replace('lr', 'x30')) for part in text.split('EpilogueScope {')]
    entries.append((start, size, prologue, list(zip(map(int, re.findall(r'StartOffset: (\d+)', text)), epilogues))))
def codes_at(pc):
    for start, size, prologue, epilogues in entries:
        if start <= pc < start + size:
            index, own = (pc - start) // 4, next(n for n, code in enumerate(prologue) if code.startswith('end'))
            inside = [codes[index - first:] for first, codes in epilogues if first <= index < first + len(codes)]
            return prologue[own - index:] if index < own else inside[0] if inside else prologue
    return []
def number(name): return getattr(arm, 'UC_ARM64_REG_' + name.upper())
def registers(): return {name: cpu.reg_read(number(name)) for name in KEPT}
def unwind(pc):
    now = registers()
    for code in codes_at(pc):
        amount = abs(int((re.findall(r'#(-?\d+)', code) or [0])[0]))
        if re.match('st|ld', code):
            moves = '!' in code or '], ' in code
            for n, name in enumerate(re.findall(r'[xd]\d+', code)):
                now[name], = struct.unpack('<Q', cpu.mem_read(now['sp'] + 8 * n + (0 if moves else amount), 8))
            now['sp'] += amount if moves else 0
        elif 'x29' in code: now['sp'] = now['x29'] - amount
        elif 'sp,' in code: now['sp'] += amount
        else: assert re.match('nop|end|pacibsp|autibsp', code), code
    return now
callers, seen, last = [], set(), None
def step(_, pc, size, data):
    global last
    if last is None or last >> 26 == 0x25 or last & 0xfffffc1f == 0xd63f0000: callers.append(registers())
    elif last == 0xd65f03c0: callers.pop()
    last, = struct.unpack('<I', cpu.mem_read(pc, 4))
    assert pc in seen or unwind(pc) == callers[-1], f'wrong at {pc:#x}: {codes_at(pc)}'
    seen.add(pc)
cpu.mem_map(0, 0x100000)
cpu.mem_map(base, 0x1000000)
for section in image.sections: cpu.mem_write(base + section.virtual_address, bytes(section.content))
for n, name in enumerate(KEPT): cpu.reg_write(number(name), {'sp': 0xf0000, 'x30': 0x1000}.get(name, 1000 + n))
cpu.hook_add(unicorn.UC_HOOK_CODE, step)
cpu.emu_start(base + next(it.address for it in image.get_export().entries if it.name == sys.argv[2]), 0x1000)
print(cpu.reg_read(number('w0')), 'in', len(seen), 'instructions')
END
}

# awkward_source: writes awkward.c, whose run() returns 42 through late prologues, alloca, a realigned stack and a cold part.
awkward_source() {
  cat >awkward.c <<'END'
#define F __attribute__((noinline))
static volatile int seed = 3;
F static int leaf(volatile char *p) { return *p + seed; }
F __attribute__((cold)) static int rare(int n) { return n - seed; }
F static int aligned(int n) {
  _Alignas(64) volatile char big[64];
  volatile char *p = __builtin_alloca(n * 16);
  *big = *p = n;
  return leaf(p) + leaf(big);
}
F static int split(int n) {
  char c = n;
  int a = leaf(&c);
  if (a == 6) return rare(a) + rare(n) + leaf(&c);
  return a + n;
}
F static int late(int n) {
  if (__builtin_expect(n < 1, 1)) return seed;
  int a = split(n), b = seed;
  if (a > 50) return split(b);
  return a * b + split(n + 1) - 20;
}
int run(void) { return aligned(seed) + late(seed - 3) + late(seed) + 9; }
END
}
