# --emit-relocs keeps the inputs' relocations, at the image's addresses and against its symbols.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int callee(void) { return 3; }' >callee.c
echo 'int callee(void); int (*pointer)(void) = callee; int main(void) { return callee() + pointer(); }' >main.c
link -g -no-pie -fno-pie -ffunction-sections main.c callee.c -Wl,--emit-relocs,--gc-sections -o main
exits 6 ./main
address() { nm main | awk -v name=$1 '$3 == name { print $1 }'; }
readelf -rW main >relocations.txt 2>complaints.txt
lacks complaints.txt .
has relocations.txt "'\.rela\.text'" "R_X86_64_PLT32 +$(address callee) callee - 4" \
  "^$(address pointer) .* R_X86_64_64 +$(address callee) callee \+ 0"
same "$(addr2line -s -e main "$(address callee)")" callee.c:1
