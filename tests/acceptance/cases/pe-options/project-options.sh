# The option /FUNCTIONPADMIN leaves room before each function, /DELAY:UNLOAD keeps a copy of the slots, and /PROFILE asks for a PDB.
source "$ACCEPTANCE/support/pe.bash"
cat >lib.c <<'END'
int later(void), last(void);
__declspec(dllexport) int first(void) { return later() + 1; }
__declspec(dllexport) int second(void) { return last() + 2; }
void __delayLoadHelper2(void) {}
int unused(void) { return 0; }
END
msvc_cc -Os -ffunction-sections lib.c
import_library other.lib other.dll later last
link() { "$LD_MSVC" /dll /noentry lib.obj other.lib /delayload:other.dll /out:lib.dll "$@"; }
cat >check.py <<'END'
import sys, lief
image, room = lief.PE.parse('lib.dll'), int(sys.argv[1])
def read(address, size): return bytes(image.get_content_from_virtual_address(address, size))
for entry in image.get_export().entries:
    assert read(entry.address - room, room) == b'\xcc' * room, entry.name
delayed, = image.delay_imports
assert delayed.uiat and read(delayed.uiat, 24) == read(delayed.iat, 24)
END
link /functionpadmin /delay:unload
python check.py 6
link /functionpadmin:40 /delay:unload
python check.py 40
well_formed lib.dll

exits 0 link /profile /fixed /debug:symtab
[[ -f lib.pdb ]]
llvm-readobj --file-headers --symbols lib.dll >dump.txt
lacks dump.txt RELOCS_STRIPPED unused

exits 0 link /base:0x10000000,0x1000
has err.txt '/BASE allows it 0x1000'
