# Of two neutral objects' copies of a COMDAT, the PDB describes one. A running program finds its lines, types and locals through dbghelp.dll.
source "$ACCEPTANCE/support/codeview.bash"
toy_object
jq '.sections[1].comdat = "volume"' toy.json >one.json
jq 'del(.symbols[0], .exports)' one.json >two.json
"$DOWNHAUL" link two.json -o two.obj -t windows-x86_64 -k object --codeview
through_lld one x86_64 two.obj /pdbaltpath:one.pdb
records one.pdb --symbols
same "$(grep -c S_GPROC32 pdb.txt)" 1
cat >main.c <<'END'
#include "check.h"
#include <dbghelp.h>
static BOOL CALLBACK show(SYMBOL_INFO *local, ULONG size, void *unused) {
  if (!strcmp(local->Name, "face")) printf("face %d\n", (int)local->Address);
  return TRUE;
}
int main(void) {
  static SYMBOL_INFO_PACKAGE found = {{sizeof found.si, .MaxNameLen = MAX_SYM_NAME}};
  HANDLE self = GetCurrentProcess();
  IMAGEHLP_LINE64 line = {sizeof line};
  IMAGEHLP_STACK_FRAME frame = {(DWORD64)GetProcAddress(LoadLibraryA("one.dll"), "volume") + 33};
  ULONG64 size;
  SymSetOptions(SYMOPT_LOAD_LINES);
  CHECK(SymInitialize(self, 0, TRUE) && SymFromAddr(self, frame.InstructionOffset, 0, &found.si));
  CHECK(SymGetLineFromAddr64(self, frame.InstructionOffset, &(DWORD){0}, &line));
  printf("%s %lu\n", found.si.Name, line.LineNumber);
  CHECK(SymFromName(self, "first", &found.si) && *(int *)found.si.Address == 6);
  CHECK(SymGetTypeInfo(self, found.si.ModBase, found.si.TypeIndex, TI_GET_LENGTH, &size) && size == 16);
  CHECK(SymSetContext(self, &frame, 0) && SymEnumSymbols(self, 0, "*", show, 0));
}
END
x86_64-w64-mingw32-gcc main.c -ldbghelp -o main.exe
prints $'volume 5\nface 4' main.exe
