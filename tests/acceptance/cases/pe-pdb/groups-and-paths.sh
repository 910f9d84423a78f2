# The linker's module says where each group of sections lies; the PDB's path may be a folder, and NODWARF drops the DWARF.
source "$ACCEPTANCE/support/pdb.bash"
cat >lib.c <<'END'
__attribute__((section(".list$a"))) int first[2] = {1};
__attribute__((section(".list$b"))) int second[3] = {2};
__declspec(dllexport) int get(int n) { return first[n] + second[n]; }
END
cv_cc -gdwarf lib.c
debug_dll lib.obj
has lib.dll debug_info
pdb_records lib.pdb --symbols >symbols.txt
list=$(grep -Eo 'S_SECTION .*`\.list` .*section # = [0-9]+' symbols.txt | grep -Eo '[0-9]+$')
has symbols.txt 'S_COFFGROUP .*`\.text`' "S_COFFGROUP .*\`\.list\\\$a\` length = 8, addr = 0*$list:0000" \
  "S_COFFGROUP .*\`\.list\\\$b\` length = 12, addr = 0*$list:0008"

mkdir symbols
"$LD_MSVC" /dll /noentry lib.obj /out:other.dll /debug:full,nodwarf /pdb:symbols/ /pdbaltpath:
pdb-check other.dll symbols/other.pdb
same "$(pdb_named other.dll)" "$PWD/symbols/other.pdb"
lacks other.dll debug_info
