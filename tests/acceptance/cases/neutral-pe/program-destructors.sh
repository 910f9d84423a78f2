# A program with no C runtime runs its destructors once however it ends, after its exit handlers, and keeps its status.
source "$ACCEPTANCE/support/pe.bash"
source "$ACCEPTANCE/support/hooks.bash"
cat >main.c <<'END'
int putchar(int), atexit(void (*)(void));
void exit(int);
__declspec(dllimport) void ExitProcess(int);
static void handler(void) { putchar('h'); }
int mainCRTStartup(void) { putchar('-'); END; }
END
hooks one 'b a:150' 'z:150 y'
import_library c.lib msvcrt.dll exit atexit
import_library system.lib kernel32.dll ExitProcess
long_form=("$(x86_64-w64-mingw32-gcc -print-file-name=libmsvcrt.a)" "$(x86_64-w64-mingw32-gcc -print-file-name=libkernel32.a)")
# ends STATEMENTS EXPECTED LIBRARY...
ends() {
  msvc_cc "-DEND=$1" main.c
  "$DOWNHAUL" link one.json main.obj "${@:3}" -t windows-x86_64 -k bin -o main.exe
  prints "$2 5" cmd /v:on /c 'main.exe & echo  !errorlevel!& exit 0'
}
ends 'return 5' ab-yz
ends 'exit(5)' ab-yz c.lib
ends 'ExitProcess(5)' ab-yz system.lib
ends 'atexit(handler); exit(5)' ab-hyz c.lib
ends 'exit(5)' ab-yz "${long_form[@]}"
ends 'ExitProcess(5)' ab-yz "${long_form[@]}"

cat >arm.c <<'END'
__declspec(dllexport) int trail;
__attribute__((destructor(500))) static void first(void) { trail = trail * 10 + 2; }
__attribute__((destructor(300))) static void last(void) { trail = trail * 10 + 3; }
int mainCRTStartup(void) { trail = 1; return 5; }
END
clang --target=aarch64-pc-windows-msvc -c arm.c
"$DOWNHAUL" link arm.o -t windows-aarch64 -k bin -o arm.image
well_formed arm.image
python - >result.txt <<'END'
import lief, unicorn, unicorn.arm64_const as arm
cpu, image = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM), lief.PE.parse('arm.image')
base = image.optional_header.imagebase
cpu.mem_map(base, 0x100000)
for s in image.sections: cpu.mem_write(base + s.virtual_address, bytes(s.content))
def call(address):
    cpu.reg_write(arm.UC_ARM64_REG_SP, base + 0xf0000)
    cpu.reg_write(arm.UC_ARM64_REG_LR, base + 0x80000)
    cpu.reg_write(arm.UC_ARM64_REG_X1, 0)
    cpu.emu_start(address, base + 0x80000, count=200)
    assert cpu.reg_read(arm.UC_ARM64_REG_PC) == base + 0x80000
    return cpu.reg_read(arm.UC_ARM64_REG_W0)
status = call(base + image.optional_header.addressof_entrypoint)
(callback,), (trail,) = image.tls.callbacks, image.get_export().entries
call(callback)
print(status, int.from_bytes(cpu.mem_read(base + trail.address, 4), 'little'))
END
same "$(cat result.txt)" '5 123'
