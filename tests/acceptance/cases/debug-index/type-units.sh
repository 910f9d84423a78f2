# The merged index lists one copy of each type unit, and says which .dwo file holds a split one. Its entries keep their parents.
echo 'namespace deep { struct Shared { struct Inner { int n; } inner; }; }' >shared.h
for n in 1 2 3; do
  printf '%s\n' '#include "shared.h"' "deep::Shared value$n = {{$n}};" "struct Own$n { long größe; } Größe$n;" >unit$n.cc
done
link() { "$LD_GNU" -shared unit?.o -o lib.so "$@"; llvm-dwarfdump --debug-names lib.so >names.txt; }
ask() {
  lldb -x -b -o 'target variable value3' -o 'type lookup deep::Shared::Inner' lib.so >lldb.txt 2>&1
  has lldb.txt 'n = 3' 'struct Inner'
  lacks lldb.txt error
}

for format in -gdwarf32 -gdwarf64; do
  clang++ -gdwarf-5 $format -gpubnames -fdebug-types-section -fPIC -c unit?.cc
  link --debug-names -z 'dead-reloc-in-nonalloc=*=0'
  has names.txt 'CU count: 3' 'Local TU count: 5' 'DW_IDX_parent: Entry @'
  llvm-dwarfdump --verify lib.so >verify.txt || fail "$(tail verify.txt)"
  llvm-dwarfdump --find=Größe2 lib.so >found.txt
  has found.txt DW_TAG_variable
  ask
done

# Unmerged, an index marks a dropped copy with the value that readers pass over. A partial link leaves the merging to the next.
clang++ -gdwarf-5 -gpubnames -fdebug-types-section -fPIC -c unit?.cc
link
same "$(grep -c 'LocalTU.*0xffffffff' names.txt)" 4
"$LD_GNU" -r --debug-names unit?.o -o all.o
"$LD_GNU" -shared --debug-names --emit-relocs all.o -o lib.so
llvm-dwarfdump --debug-names lib.so >names.txt
has names.txt 'CU count: 3' 'Local TU count: 5'
readelf -SW lib.so >sections.txt
lacks sections.txt rela.debug_names

clang++ -gdwarf-5 -gpubnames -gsplit-dwarf -fdebug-types-section -fPIC -c unit?.cc
link --debug-names
has names.txt 'CU count: 3' 'Foreign TU count: 5'
ask

llvm-objcopy --dump-section .debug_names=names.bin unit2.o
printf '\x09' | dd of=names.bin bs=1 seek=4 conv=notrunc status=none
llvm-objcopy --update-section .debug_names=names.bin unit2.o
exits 1 "$LD_GNU" -shared --debug-names unit?.o -o lib.so
has err.txt 'unit2\.o.*\.debug_names is damaged'
