# The start-up code of Windows on AArch64 runs, in an emulator that stands in for the system.
source "$ACCEPTANCE/support/startup.bash"
source "$ACCEPTANCE/support/pe.bash"
cat >main.c <<'END'
int putchar(int), printf(const char *, ...), snprintf(char *, unsigned long long, const char *, ...), atexit(void (*)(void));
float ldexpf(float, int);
extern void *stderr;
__attribute__((constructor)) static void before(void) { putchar('<'); }
__attribute__((destructor)) static void after(void) { putchar('>'); }
static void handler(void) { putchar('h'); }
int main(int argc, char **argv, char **environment) {
  volatile char large[20000];
  large[0] = argv[1][0], atexit(handler), putchar(large[0]), putchar(environment[0][0]), putchar((long long)stderr);
  putchar('0' + ldexpf(1.5, 2));
#if UCRT
  putchar('0' - printf("%d%d%d%d%d%d%d%d%d", 1, 2, 3, 4, 5, 6, 7, 8, 9)), snprintf((char *)'b', 's', "%d%d", 1, 2);
#endif
  return 40 + argc;
}
END
cat >windows.py <<'END'
import lief, struct, sys, unicorn, unicorn.arm64_const as arm
cpu, image = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM), lief.PE.parse(sys.argv[1])
base = image.optional_header.imagebase
cpu.mem_map(base, 0x100000)
for s in image.sections: cpu.mem_write(base + s.virtual_address, bytes(s.content))
def put(at, *words): cpu.mem_write(at, struct.pack(f'<{len(words)}Q', *words)); return at
def get(at): return struct.unpack('<Q', cpu.mem_read(at, 8))[0]
def say(text): print(text, end='')
traps, data, names, handlers = base + 0x80000, base + 0x90000, [None], []
for entry in (entry for library in image.imports for entry in library.entries):
    put(base + entry.iat_address, traps + 4 * len(names)); names.append(entry.name)
cpu.mem_write(data, b'A\0E\0')
argv, environment = put(data + 8, data, data, 0), put(data + 32, data + 2, 0)
def run_list(start, end, *_):
    for function in filter(None, map(get, range(start, end, 8))): call(function)
def leave(status, *_):
    while handlers: call(handlers.pop())
    sys.exit(status & 255)
def listed(form, rest): say(''.join(str(get(rest + 8 * i) & 255) for i in range(bytes(cpu.mem_read(form, 32)).split(b'\0')[0].count(b'%'))))
def ldexp(power, *_):
    value, = struct.unpack('<d', struct.pack('<Q', cpu.reg_read(arm.UC_ARM64_REG_D0)))
    cpu.reg_write(arm.UC_ARM64_REG_D0, *struct.unpack('<Q', struct.pack('<d', value * 2 ** power)))
system = {
    '__p___argc': lambda *_: put(data + 64, 2), '__p___argv': lambda *_: put(data + 72, argv),
    '_get_initial_narrow_environment': lambda *_: environment,
    '__getmainargs': lambda a, b, c, *_: put(a, 2) and put(b, argv) and put(c, environment) and 0,
    '_initterm': run_list, '_initterm_e': run_list, 'exit': leave, 'putchar': lambda c, *_: say(chr(c & 255)), 'ldexp': ldexp,
    **dict.fromkeys(['_crt_atexit', '_onexit', 'atexit'], lambda f, *_: handlers.append(f)),
    **dict.fromkeys(['_set_app_type', '__set_app_type', '_configure_narrow_argv', '_initialize_narrow_environment'], lambda *_: 0),
    '__acrt_iob_func': lambda n, *_: ord('a') + n, '__iob_func': lambda *_: ord('c') - 96,
    '__stdio_common_vfprintf': lambda options, stream, form, locale, rest, *_: say(chr(stream + locale)) or listed(form, rest) or 2**32 - 5,
    '__stdio_common_vsprintf': lambda options, to, size, form, locale, rest: say(chr(to) + chr(size + locale)) or listed(form, rest),
}
def call(pc):
    outer = cpu.reg_read(arm.UC_ARM64_REG_LR)
    cpu.reg_write(arm.UC_ARM64_REG_LR, traps)
    while True:
        cpu.emu_start(pc, 0, count=100000)
        if not (name := names[(cpu.reg_read(arm.UC_ARM64_REG_PC) - traps) // 4]): break
        result = system[name](*(cpu.reg_read(arm.UC_ARM64_REG_X0 + i) for i in range(6)))
        cpu.reg_write(arm.UC_ARM64_REG_X0, result or 0)
        pc = cpu.reg_read(arm.UC_ARM64_REG_LR)
    cpu.reg_write(arm.UC_ARM64_REG_LR, outer)
cpu.mem_write(traps, b'\x1f\x20\x03\xd5' * 256)
cpu.hook_add(unicorn.UC_HOOK_CODE, lambda *_: cpu.emu_stop(), begin=traps, end=traps + 1023)
cpu.reg_write(arm.UC_ARM64_REG_SP, base + 0xf0000)
call(base + image.optional_header.addressof_entrypoint)
END
imports aarch64 putchar printf snprintf ldexpf data:stderr
for row in 'gnu -UUCRT <AEc6h>' 'msvc -DUCRT <AEc6b1234567891bs12h>'; do
  read -r env flag expected <<<"$row"
  plain_cc aarch64-pc-windows-msvc "$flag" -fstack-protector-all main.c
  quietly main.o imports.json -t windows-aarch64 --env "$env" -k bin -o main.exe
  well_formed main.exe
  exits 42 python windows.py main.exe
  same "$(<out.txt)" "$expected"
done
echo 'a cookie that has changed ends the program' >&2
echo 'void __security_check_cookie(long long); int main(void) { __security_check_cookie(1); return 0; }' >changed.c
plain_cc aarch64-pc-windows-msvc changed.c
quietly changed.o -t windows-aarch64 -k bin -o changed.exe
exits 1 python windows.py changed.exe
has err.txt UC_ERR_EXCEPTION

imports aarch64 atexit
echo 'int atexit(void (*)(void)); int later(void (*f)(void)) { return atexit(f); }' >later.c
plain_cc aarch64-pc-windows-msvc later.c
quietly later.o imports.json -t windows-aarch64 -k shared --export later -o later.dll
well_formed later.dll
