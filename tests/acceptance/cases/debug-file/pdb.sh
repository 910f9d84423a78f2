# A PDB joins a neutral object's lines, types and variables to the inputs' CodeView; an object with only DWARF keeps it, and is public.
source "$ACCEPTANCE/support/debug-file.bash"
source "$ACCEPTANCE/support/codeview.bash"
toy_object
box_source
split_box coff -gcodeview box.dll box.pdb toy.json
(
  moved box.dll box.pdb
  lacks box.dll debug_info Crate surface
  same "$(answer coff box.dll run)" 42
  llvm-readobj --coff-debug-directory box.dll >entry.txt
  has entry.txt 'PDBFileName: box\.pdb$'
  llvm-pdbutil dump --summary --types --globals --publics --symbols -l box.pdb >pdb.txt
  has pdb.txt "GUID: \\$(build_id coff box.dll)" 'LF_STRUCTURE.*`Crate`' 'LF_STRUCTURE.*`Box`' 'S_GPROC32.*`volume`' 'S_PUB32.*`volume`'
  toy_in_pdb box.dll
  ask_lldb box.dll 'target variable origin' 'breakpoint set -f box.c -l 5'
  has lldb.txt 'height = 7' '`area \+ [0-9]+ at box\.c:5'
)

cc_for coff -gdwarf box.c -o box.o
library_for coff mixed.dll box.o toy.json --export run --debug-file mixed.pdb
llvm-dwarfdump --name=surface mixed.dll >dwarf.txt
has dwarf.txt DW_TAG_variable
llvm-pdbutil dump --publics --symbols mixed.pdb >pdb.txt
has pdb.txt 'S_PUB32.*`area`' 'S_GPROC32.*`volume`'
pdb-check mixed.dll

"$LD_MSVC" /dll /debug /machine:x64 toy.json /out:link.dll
"$LD_GNU" -m i386pep -shared --pdb= toy.json -o mingw.dll
for image in link.dll mingw.dll; do
  lacks $image debug_info
  toy_in_pdb $image
done
