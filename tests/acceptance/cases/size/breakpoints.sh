# On PE and on wasm, a breakpoint on either twin, by line or by name, leads to the one copy.
cat >twins.c <<'END'
int left = 1;
int twin_a(int n) { return n * 3 + left; }
int twin_b(int n) { return n * 3 + left; }
END
for pair in 'x86_64-pc-windows-msvc shared' 'wasm32-unknown-unknown module'; do
  clang --target="${pair% *}" -O1 -gdwarf -ffunction-sections -c twins.c -o twins.o
  "$DOWNHAUL" link twins.o -t "${pair% *}" -k "${pair#* }" --export twin_a --export twin_b --icf all -o twins
  lldb --no-lldbinit --batch -o 'b twins.c:2' -o 'b twins.c:3' -o 'b twin_a' -o 'b twin_b' twins >lldb.txt
  same "$(sed -En 's/^Breakpoint .: where = twins`(twin_[ab]).*/\1/p' lldb.txt | uniq -c | awk '{ print $1 }')" 4
done
