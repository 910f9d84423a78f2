# dump prints a PDB's modules, files, symbols and lines as LLVM's reader does, and names the record that is damaged.
source "$ACCEPTANCE/support/pdb.bash"
cat >one.c <<'END'
static inline __attribute__((always_inline)) int twice(int n) { return 2 * n; }
int größe = 3;
int first(int n) {
  return twice(n) + größe;
}
END
printf '%s\n' 'int second(void) {' '  return 2;' '}' 'int third(void) {' '  return 2;' '}' >two.c
cv_cc -O1 -ffunction-sections one.c two.c
llvm-lib two.obj /out:two.lib
ask() { jq -r "$1" dump.json | paste -sd' '; }

for linker in lld-link "$LD_MSVC"; do
  "$linker" /dll /noentry /debug /out:lib.dll one.obj two.lib /export:first /export:second /export:third
  same "$("$DOWNHAUL" dump --format-only lib.pdb)" pdb
  "$DOWNHAUL" dump lib.pdb >dump.txt
  has dump.txt '^modules' 'two\.lib +two\.obj' 'S_GPROC32 .*first' '^lines of second in .*two\.c'
  "$DOWNHAUL" dump --json lib.pdb >dump.json
  llvm-pdbutil dump --summary --modules --publics lib.pdb >llvm.txt
  has llvm.txt "GUID: \\{$(ask .header.guid)\\}"
  same "$(ask '.modules | length')" "$(grep -c '^ *Mod [0-9]' llvm.txt)"
  same "$(ask '[.symbols[] | select(.kind == "S_PUB32")] | length')" "$(grep -c S_PUB32 llvm.txt)"
  same "$(ask '.symbols[] | select(.kind == "S_INLINESITE" or .kind == "S_GDATA32") | .name')" 'twice größe'
  same "$(ask '.files[] | select(.name | endswith("one.c")) | .checksum')" "$(md5sum <one.c | cut -d' ' -f1)"
  same "$(ask '.lines[] | select(.function != "first") | "\(.function):\(.rows[-1].line)"')" 'second:2 third:5'
  "$DOWNHAUL" dump lib.pdb --rewrite copy.pdb
  cmp lib.pdb copy.pdb
done

head -c 5000 lib.pdb >cut.pdb
exits 1 "$DOWNHAUL" dump cut.pdb
has err.txt 'cut\.pdb: '
python3 - <<'END'
data = bytearray(open("lib.pdb", "rb").read())
name = next(at for at in range(39, len(data)) if data[at:at + 7] == b"second\0" and data[at - 37:at - 35] == b"\x10\x11")
data[name - 39:name - 37] = b"\x00\x70"
open("bad.pdb", "wb").write(data)
END
exits 1 "$DOWNHAUL" dump bad.pdb
has err.txt 'bad\.pdb: module two\.obj: the symbol record at 0x[0-9a-f]+ is cut short'
