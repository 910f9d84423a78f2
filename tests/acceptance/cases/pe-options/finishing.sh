# The checksum is right, the build id follows the contents, /SECTION and manifests hold, and no thread count changes a byte.
source "$ACCEPTANCE/support/pe.bash"
cat >main.c <<'END'
#include "check.h"
__attribute__((section(".once"))) const int fixed = 1;
__attribute__((section(".both"))) int shared = 1;
int main(void) { ++*(volatile int *)&fixed; return ok(); }
END
msvc_runtime
msvc_cc -gdwarf main.c
link() { "$LD_MSVC" main.obj crt.lib /section:.once,RW /section:.both,RWS /release /build-id /debug:dwarf "$@"; }
link /threads:1 /out:one.exe /manifest:embed "/manifestuac:level='highestAvailable'"
link /threads:3 /out:main.exe /manifest:embed "/manifestuac:level='highestAvailable'"
cmp one.exe main.exe
link /out:main.exe /manifest "/manifestdependency:type='win32' name='Demo'"
has main.exe.manifest "name='Demo'" asInvoker
rm main.exe.manifest
prints ok main.exe
python - <<'END'
import lief, xml.dom.minidom
one, main = map(lief.PE.parse, ['one.exe', 'main.exe'])
for image in one, main: assert image.optional_header.checksum == image.compute_checksum() and not image.header.time_date_stamps
assert one.codeview_pdb.guid != main.codeview_pdb.guid
assert main.get_section('.both').characteristics & 0x10000000
level, = xml.dom.minidom.parseString(one.resources_manager.manifest).getElementsByTagName('requestedExecutionLevel')
assert level.getAttribute('level') == 'highestAvailable'
END

# An id that is given reads back as it was given.
echo 'int main(void) { return 0; }' >plain.c
mingw_gcc plain.c -Wl,--build-id=0x00112233445566778899aabbccddeeff -o given.exe
x86_64-w64-mingw32-objdump -p given.exe >headers.txt
has headers.txt 'signature 00112233445566778899aabbccddeeff'
