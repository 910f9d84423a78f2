# DWARF64 joins DWARF32, type units are kept once, and macros from a shared header reach the unit whose copy was dropped.
source "$ACCEPTANCE/support/gnu.bash"
printf '%s\n' '#define ANSWER 42' 'struct Pair { int left, right; };' >shared.h
printf '%s\n' '#include "shared.h"' 'int second(Pair); int main() { return second({1, ANSWER}); }' >main.cc
printf '%s\n' '#include "shared.h"' 'int second(Pair pair) { return pair.right; }' >second.cc
for flags in '-gdwarf-4 -fdebug-types-section' '-gdwarf-5 -fdebug-types-section' '-gdwarf-5 -gdwarf64'; do
  echo "$flags"
  g++ -g3 ${flags/-gdwarf64/} -c main.cc
  g++ -g3 $flags -c second.cc
  link main.o second.o -o main
  gdb -nx -batch -ex 'break second' -ex run -ex 'print pair' -ex 'print ANSWER' -ex bt ./main >gdb.txt 2>&1
  has gdb.txt 'left = 1, right = 42' '^\$2 = 42$' '#1 .* main .*main\.cc:2'
  readelf --debug-dump=info main >info.txt
  [[ $flags == *64 ]] || same "$(grep -c '^ *Signature:' info.txt)" 1
done
