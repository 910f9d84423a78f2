# A bundle describes neutral objects beside native ones, and gives dropped code no address.
source "$ACCEPTANCE/support/debug-file.bash"
echo 'int unused_total; int unused(int n) { return unused_total += n; }' >dead.c
echo '__attribute__((weak)) int twice(int n) { return 2 * n; }' >twice.h
printf '#include "twice.h"\nint first(int n) {\n  return twice(n);\n}\n' >first.c
printf '#include "twice.h"\nint second(int n) {\n  return twice(n) + 1;\n}\n' >second.c
for version in 4 5; do
  cc_for macho -gdwarf-$version -fvisibility=hidden dead.c first.c second.c
  "$DOWNHAUL" lift second.o -o second.json
  library_for macho lib.dylib dead.o first.o second.json --export first --export second --debug-file lib.dylib.dSYM
  llvm-nm lib.dylib >symbols.txt
  lacks symbols.txt unused
  for place in 'first first.c:2' 'second second.c:2' 'twice twice.h:1'; do
    at=0x$(awk -v name="_${place% *}" '$3 == name { print $1 }' symbols.txt)
    same "$(llvm-symbolizer --obj=lib.dylib --basenames --functions=short --output-style=GNU "$at" | paste -sd' ')" "$place"
  done
  ask_lldb lib.dylib 'target symbols add lib.dylib.dSYM/Contents/Resources/DWARF/lib.dylib' \
    'breakpoint set -n unused' 'breakpoint set -n first' 'breakpoint set -n second' 'breakpoint set -f twice.h -l 1'
  has lldb.txt 'Breakpoint 1: no locations' 'Breakpoint 2: where.*first\.c:3' 'Breakpoint 3: where.*second\.c:3' 'Breakpoint 4: where.*`twice'
done
