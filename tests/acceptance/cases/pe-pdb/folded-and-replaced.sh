# Folded functions keep their names and lines, at one address; a weak function that is replaced does not claim the other's code.
source "$ACCEPTANCE/support/pdb.bash"
printf '%s\n' 'int one(int x) { return x * 77; }' '__attribute__((weak)) int hook(void) { return 1; }' >a.c
printf '%s\n' '' '' 'int two(int x) { return x * 77; }' 'int hook(void) { return 2; }' >b.c
cv_cc -ffunction-sections a.c b.c
debug_dll a.obj b.obj /opt:ref,icf /export:{one,two,hook}
same "$(export_address lib.dll one)" "$(export_address lib.dll two)"
same "$(pdb_address lib.dll --publics two)" "$(export_address lib.dll one)"
pdb_records lib.pdb --symbols >symbols.txt
place() { grep "S_GPROC32 .*\`$1\`" symbols.txt | grep -Eo 'addr = [0-9:]+'; }
same "$(place two)" "$(place one)"
debugger lib.dll 'breakpoint set -f a.c -l 1' 'breakpoint set -f b.c -l 3'
lacks lldb.txt 'no locations'
same "$(place hook | wc -l) $(source_of lib.dll hook)" '1 hook b.c:4'
