# A static macOS program has its hooks, a canary and the functions for memory, in an emulator that stands in for the kernel.
source "$ACCEPTANCE/support/startup.bash"
cat >darwin.py <<'END'
import lief, struct, sys, unicorn, unicorn.x86_const as x86
cpu, image = unicorn.Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_64), lief.MachO.parse(sys.argv[1]).at(0)
cpu.mem_map(image.imagebase, 0x400000)
for s in list(image.segments)[1:]: cpu.mem_write(s.virtual_address, bytes(s.content))
stack, argc = image.imagebase + 0x3f0008, len(sys.argv) - 1
cpu.mem_write(stack, struct.pack(f'<{argc + 3}Q', argc, *range(1, argc + 1), 0, 0))
cpu.reg_write(x86.UC_X86_REG_RSP, stack)
def kernel(*_):
    call, first, second = map(cpu.reg_read, [x86.UC_X86_REG_RAX, x86.UC_X86_REG_RDI, x86.UC_X86_REG_RSI])
    if call == 0x20001f4: return cpu.mem_write(first, b'\x5a' * second)
    print({0x2000001: 'exit'}[call], first), cpu.emu_stop()
cpu.hook_add(unicorn.UC_HOOK_INSN, kernel, None, 1, 0, x86.UC_X86_INS_SYSCALL)
try: cpu.emu_start(image.thread_command.pc, 0, count=100000)
except unicorn.UcError as error: print({unicorn.UC_ERR_INSN_INVALID: 'trap'}[error.errno])
END
compile() { plain_cc x86_64-apple-macos13.0 "$@"; }
static=(-t darwin-x86_64 -k bin --linkage static -o static)
# ends RESULT [ARG]...
ends() { same "$(python darwin.py static "${@:2}")" "$1"; }

cat >plain.c <<'END'
static volatile int count;
__attribute__((constructor)) static void before(int argc) { count += 20 * argc; }
int main(int argc, char **argv) { return count + (long)argv[1]; }
END
compile plain.c
llvm-ar rc libplain.a plain.o
for input in plain.o libplain.a; do
  quietly $input "${static[@]}"
  ends 'exit 42' one
done
exits 0 "$DOWNHAUL" link plain.o "${static[@]}" --entry main
has err.txt 'warning.*constructors'

cat >main.cpp <<'END'
extern "C" {
typedef unsigned long size;
void *memcpy(void *, const void *, size), *memmove(void *, const void *, size), *memset(void *, int, size);
void bzero(void *, size), memset_pattern16(void *, const void *, size), exit(int), _exit(int);
int memcmp(const void *, const void *, size);
extern size __stack_chk_guard;
int digits;
void stated() { digits = 10 * digits + 4; }
void listed() { _exit(digits); }
}
__attribute__((used, section("__DATA,__mod_term_func,mod_term_funcs"))) static void (*entry)() = listed;
struct Noted { int n; Noted(int n) : n(n) { digits = 10 * digits + n; } ~Noted() { digits = 10 * digits + n; } } global(1);
__attribute__((noinline)) static void once(int n) { static Noted local(n); }
extern "C" int main(int argc, char **) {
  char text[20], *volatile p = text;
  memset_pattern16(text, "0123456789abcdef", 19), memcpy(text, "xy", 2), memmove(text + 1, text, 3);
  memset(text + 5, '.', 2), bzero(text + 19, 1);
  if (memcmp(text, "xxy24..789abcdef012", 20) || __stack_chk_guard != 0x5a5a5a5a5a5a5a00) _exit(0);
  once(2), once(3);
  if (argc == 2) exit(0);
  if (argc == 3) for (int i = 0; i < 48; i++) p[i] = 0;
  return 0;
}
END
compile -fno-exceptions -fstack-protector-all main.cpp
jq -n '{schema: "downhaul.object.v1", arch: "x86_64", symbols: [{name: "stated", kind: "function"}],
  destructors: [{function: "stated"}]}' >hook.json
quietly hook.json main.o "${static[@]}"
ends 'exit 12214'
ends 'exit 12214' exit
ends trap over flow

echo "an input's own definition wins, in an archive too" >&2
echo 'int memcmp(const void *a, const void *b, unsigned long n) { return 1; }' >own.c
compile own.c
llvm-ar rc libown.a own.o
quietly main.o libown.a "${static[@]}"
ends 'exit 0'

echo '_Thread_local int n; int main(void) { return n; }' >local.c
compile local.c
exits 2 "$DOWNHAUL" link local.o "${static[@]}"
has err.txt 'local\.o.*thread-local' 'linkage pie'
