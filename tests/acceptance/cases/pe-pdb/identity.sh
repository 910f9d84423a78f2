# The option /DEBUG writes a PDB beside the image, or where /PDB says; the image names it, and a debugger refuses another link's.
source "$ACCEPTANCE/support/pdb.bash"
printf '%s\n' 'int level = 1;' '__declspec(dllexport) int get(void) { return level; }' >lib.c
cv_cc lib.c
link() { exits 0 "$LD_MSVC" /nologo /dll /noentry lib.obj "$@"; same "$(cat out.txt err.txt)" ''; }
stops() { debugger "$1" 'breakpoint set -f lib.c -l 2'; grep -c ' at lib.c:2' lldb.txt || true; }

mkdir none bin symbols
for option in /nologo /debug:none /debug:dwarf; do link $option /out:none/lib.dll; done
link /pdb:none/lib.pdb /out:none/lib.dll
same "$(find . -name '*.pdb')" ''

link /DEBUG /out:bin/my.lib.dll
pdb-check bin/my.lib.dll bin/my.lib.pdb
same "$(pdb_named bin/my.lib.dll)" "$PWD/bin/my.lib.pdb"
same "$(stops bin/my.lib.dll)" 1

link /DEBUG:FULL /PDB:symbols/other.pdb /out:lib.dll
pdb-check lib.dll symbols/other.pdb
same "$(pdb_named lib.dll)" "$PWD/symbols/other.pdb"
link /DEBUG /PDB:symbols/other.pdb '/PDBALTPATH:x:\store\%_EXT%\%_PDB%' /out:lib.dll
pdb-check lib.dll symbols/other.pdb
same "$(pdb_named lib.dll)" 'x:\store\dll\other.pdb'

link /DEBUG /PDBALTPATH:%_PDB% /out:lib.dll
same "$(pdb_named lib.dll) $(stops lib.dll)" 'lib.pdb 1'
# Renaming a static changes nothing that is loaded, and must still tell the two PDBs apart.
for name in before afters; do
  printf '%s\n' "static int $name = 1;" "__declspec(dllexport) int get(void) { return $name; }" >lib.c
  cv_cc lib.c
  link /DEBUG /PDBALTPATH:%_PDB% /out:lib.dll
  cp lib.pdb $name.pdb
done
same "$(stops lib.dll)" 1
cp before.pdb lib.pdb
same "$(stops lib.dll)" 0
