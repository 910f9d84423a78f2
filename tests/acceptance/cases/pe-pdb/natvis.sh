# The option /NATVIS stores each visualiser in the PDB, byte for byte and under its name; one that is missing is an error.
source "$ACCEPTANCE/support/pdb.bash"
echo 'struct pair { int a, b; } pair;' >lib.c
cv_cc lib.c
mkdir Views
for name in Pair list tree; do
  { echo '<AutoVisualizer xmlns="http://schemas.microsoft.com/vstudio/debugger/natvis/2010">'
    printf "<Type Name=\"$name%s\"><DisplayString>{a}</DisplayString></Type>\r\n" {1..200}; echo '</AutoVisualizer>'; } >Views/$name.natvis
done
debug_dll lib.obj /NATVIS:Views/{Pair,list}.natvis "/natvis:$PWD/Views/tree.natvis"
llvm-pdbutil pretty --native --injected-sources --injected-source-content lib.pdb >sources.txt
llvm-pdbutil dump --named-streams lib.pdb >streams.txt
for name in Pair list tree; do
  has sources.txt "$name.natvis \($(wc -c <Views/$name.natvis) bytes\)" "Name=\"${name}200\""
  # Debuggers ask for the stream by its name in lower case.
  stream=$(grep -Eo "/src/files/.*${name,,}\.natvis" streams.txt)
  same "$stream" "${stream,,}"
  llvm-pdbutil export --name --stream="$stream" --out=stored lib.pdb
  cmp stored Views/$name.natvis
done
exits 1 "$LD_MSVC" /dll /noentry /debug lib.obj /natvis:absent.natvis /out:other.dll
has err.txt absent.natvis
[[ ! -e other.dll && ! -e other.pdb ]]
