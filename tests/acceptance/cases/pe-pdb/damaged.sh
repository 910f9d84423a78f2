# Damaged CodeView exits 1, names the file and the record, and leaves nothing. Without a PDB it is not read.
source "$ACCEPTANCE/support/pdb.bash"
mkdir out
types() { printf '%s\n' '.section .debug$T, "dr"; .long 4' "$@"; }
subsection() { printf '%s\n' ".section .debug\$S, \"dr\"; .long 4, $1, 2f - 1f; 1:" "${@:2}" 2:; }
refused() {
  cat >bad.s
  cv_cc -g0 bad.s
  exits 1 "$LD_MSVC" /dll /noentry /debug bad.obj /out:out/lib.dll
  has err.txt "bad.obj.*$1"
  same "$(ls -A out)" ''
  "$LD_MSVC" /dll /noentry bad.obj /out:lib.dll
}
types '.short 40, 0x1001' | refused 'type record 0x1000 is cut short'
types '.short 2, 0x1001' | refused 'type record 0x1000 has fields that do not fit'
types '.short 10, 0x1001; .long 0x1001, 1' | refused 'type record 0x1000 refers to 0x1001'
types '.short 10, 0x1001; .long 0x1001, 1' '.short 10, 0x1001; .long 0x1000, 1' | refused 'type record 0x1001 is defined by itself'
subsection 0xf1 '.short 10, 0x1108; .long 0x1000; .asciz "abc"' | refused 'symbol record at 0xc refers to a type'
subsection 0xf1 '.short 10, 0x1108; .long 0x74; .ascii "abcd"' | refused 'symbol record at 0xc has fields that do not fit'
subsection 0xf1 '.short 2, 6' | refused 'symbol record at 0xc closes a scope'
subsection 0xf1 '.short 22, 0x1103; .fill 20' | refused 'symbol record.* opens a scope'
subsection 0xf2 '.long 0, 0, 0, 8, 0, 12' | refused 'line record at 0x18 names a file'
subsection 0xf4 '.long 1, 0' | refused 'file record at 0xc has no name'

# The older CodeView in Microsoft's import libraries is no damage.
echo '.section .debug$S, "dr"; .long 2; .short 2, 9' >older.s
cv_cc -g0 older.s
debug_dll older.obj /wx
