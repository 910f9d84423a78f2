# Types that cl.exe leaves elsewhere, in its own PDB (/Zi) or in a precompiled header's object (/Yc), are fetched; a missing PDB only warns.
source "$ACCEPTANCE/support/pdb.bash"
cat >records.inc <<'END'
.macro record kind, body:vararg
  .short 2f - 1f
1: .short \kind
  \body
  .p2align 2
2:
.endm
.macro fields a, b; .long \a; .short \b; .endm
.macro array_of element, bytes; fields \element, 0x23; .short 0, \bytes; .byte 0; .endm
.macro server; .fill 16, 1, 0x11; .long 1; .asciz "C:\\build\\vc140.pdb"; .endm
.macro header; .long 0x1000, 1, 0xabcd; .asciz "C:\\build\\pch.obj"; .endm
.macro object signature; .long \signature; .asciz "x.obj"; .endm
.macro data name, type; .long \type; .secrel32 \name; .secidx \name; .asciz "\name"; .endm
.macro variable name, type, signature=0
  .data; .globl \name
\name: .short 1, 2, 3, 4, 5, 6
  .section .debug$S, "dr"; .long 4, 0xf1, 4f - 3f
3: record 0x1101, object \signature
  record 0x110d, data \name, \type
4:
.endm
END
unit() { local name=$1; shift; printf '%s\n' '.include "records.inc"' "$@" >$name.s; cv_cc -g0 $name.s; }
unit served 'variable served, 0x1000' '.section .debug$T, "dr"; .long 4' 'record 0x1515, server'
unit pch 'variable first, 0x1000, 0xabcd' '.section .debug$P, "dr"; .long 4' 'record 0x1503, array_of 0x11, 4' 'record 0x14, .long 0xabcd'
unit user 'variable second, 0x1001' '.section .debug$T, "dr"; .long 4' 'record 0x1509, header' 'record 0x1503, array_of 0x1000, 12'
cat >server.yaml <<'END'
PdbStream: { Age: 1, Guid: '{11111111-1111-1111-1111-111111111111}', Signature: 1, Features: [ VC140 ], Version: VC70 }
TpiStream: { Version: VC80, Records: [ { Kind: LF_ARRAY, Array: { ElementType: 17, IndexType: 35, Size: 10, Name: '' } } ] }
IpiStream: { Version: VC80, Records: [] }
END
echo 'struct plain { char *text; int n; } plain = {0, 9};' >plain.c
cv_cc plain.c

# The path that an object gives is the compiler's; the file is found beside the object.
llvm-pdbutil yaml2pdb server.yaml --pdb=vc140.pdb
debug_dll plain.obj user.obj served.obj pch.obj
debugger lib.dll 'target variable served first second'
has lldb.txt '\(short\[5\]\) served' '\(short\[2\]\) first' '\(short\[3\]\[2\]\) second'

# Another server with the same GUID is told apart by where it lies.
mkdir other
sed 's/Size: 10/Size: 6/' server.yaml >other.yaml
llvm-pdbutil yaml2pdb other.yaml --pdb=other/VC140.PDB
unit neighbour 'variable neighbour, 0x1000' '.section .debug$T, "dr"; .long 4' 'record 0x1515, server'
llvm-ar rc other/parts.lib neighbour.obj
debug_dll served.obj other/parts.lib /include:neighbour
debugger lib.dll 'target variable served neighbour'
has lldb.txt '\(short\[5\]\) served' '\(short\[3\]\) neighbour'

debug_dll user.obj 2>said.txt
has said.txt 'warning.*user.obj.*pch.obj'
truncate -s 5000 vc140.pdb
exits 1 "$LD_MSVC" /dll /noentry /debug served.obj
has err.txt 'vc140.pdb.*damaged'

rm vc140.pdb
debug_dll plain.obj served.obj 2>said.txt
has said.txt 'warning.*served.obj' 'vc140.pdb'
debugger lib.dll 'target variable -F plain'
has lldb.txt 'plain.n = 9'
pdb_address lib.dll --publics served
