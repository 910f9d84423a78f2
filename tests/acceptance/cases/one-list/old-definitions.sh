# COMPAT keeps a retired function and an old variable for old clients alone, in either scope and through -k object.
source "$ACCEPTANCE/support/exports.bash"
export LD_LIBRARY_PATH=.
echo 'int count = 1; int bump(void) { return ++count; }' >old.c
echo 'int count_1 = 1; long count = 100; int bump(void) { return ++count_1; }' >new.c
echo 'extern int count; int bump(void); int main(void) { count += 40; bump(); return count; }' >main.c
cc_for elf -fPIC old.c new.c
library_for elf libfoo.so old.o --export count,SINCE=V1 --export bump,SINCE=V1
gcc -no-pie -fno-pic main.c ./libfoo.so -o main

exports=(--export 'count,SINCE=V2' --export 'count=count_1,COMPAT=V1' --export 'bump,COMPAT=V1')
library_for elf libfoo.so new.o "${exports[@]}"
same "$(versioned_names libfoo.so)" 'bump@V1 count@@V2 count@V1 count_1'
library_for elf libfoo.so new.o "${exports[@]}" --export-scope listed --interface stub.so
for library in libfoo.so stub.so; do same "$(versioned_names $library)" 'bump@V1 count@@V2 count@V1'; done
exits 42 ./main
refused 1 bump -- gcc main.c ./libfoo.so -o relinked

linux new.o "${exports[@]}" --export-scope listed -k object -o joined.o
library_for elf again.so joined.o "${exports[@]}"
linux joined.o -k static -o joined.a
library_for elf libfoo.so joined.a --keep bump
for library in libfoo.so again.so; do same "$(versioned_names $library)" 'bump@V1 count@@V2 count@V1'; done
exits 42 ./main

for scope in listed visible; do
  linux old.o --export next=bump,SINCE=V3 --export-scope $scope -k object -o joined.o
  library_for elf $scope.so joined.o
  library_for elf again.so joined.o --export next=bump,SINCE=V3
  same "$(versioned_names again.so)" "$(versioned_names $scope.so)"
done
same "$(versioned_names listed.so)" next@@V3
same "$(versioned_names visible.so)" 'bump count next@@V3'
