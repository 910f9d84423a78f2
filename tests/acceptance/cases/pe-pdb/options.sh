# The options /PDBSOURCEPATH, /PDBPAGESIZE and /SOURCELINK shape the PDB, and under --debug-file it is the same from any folder.
source "$ACCEPTANCE/support/pdb.bash"
mkdir src here there
echo '__declspec(dllexport) int get(void) { return 1; }' >src/lib.c
cv_cc -ffile-compilation-dir=. src/lib.c
echo '{"documents": {}}' >links.json
debug_dll src/lib.obj '/PDBSOURCEPATH:c:\work\out\..' /PDBPAGESIZE:8192 /SOURCELINK:links.json /RELEASE
llvm-pdbutil dump --summary --modules --files lib.pdb >pdb.txt
has pdb.txt 'Block Size: 8192' '`c:\\work\\src\\lib.obj`' '\) c:\\work\\src\\lib.c'
llvm-pdbutil export --name --stream='sourcelink$1' --out=stored lib.pdb
cmp stored links.json
python -c 'import lief; image = lief.parse("lib.dll"); assert image.optional_header.checksum == image.compute_checksum()'
debug_dll src/lib.obj /PDBSOURCEPATH:/work /BUILD-ID:NO
llvm-pdbutil dump --files lib.pdb >pdb.txt
has pdb.txt '\) /work/src/lib.c'
exits 1 "$LD_MSVC" /dll /noentry /debug src/lib.obj /PDBPAGESIZE:1000
has err.txt 32768

link=("$DOWNHAUL" link -t windows-x86_64 -k shared)
"${link[@]}" src/lib.obj -o here/lib.dll --debug-file here/lib.pdb --strip all --carrier carrier.json
(cd there; "${link[@]}" ../src/lib.obj -o lib.dll --debug-file lib.pdb --strip all)
cmp here/lib.dll there/lib.dll; cmp here/lib.pdb there/lib.pdb
pdb-check there/lib.dll
same "$(pdb_named there/lib.dll) $(source_of there/lib.dll get)" 'lib.pdb get lib.c:1'
"$DOWNHAUL" verify carrier.json
"${link[@]}" src/lib.obj -o lib.dll --debug-file lib.pdb --build-id none
pdb-check lib.dll
