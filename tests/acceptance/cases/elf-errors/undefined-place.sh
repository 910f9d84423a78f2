# An undefined symbol is demangled, with the object, the function, and the file and line where there is DWARF.
source "$ACCEPTANCE/support/gnu.bash"
cat >use.cc <<'E'
namespace geo { int area(int); }
int measure() {
  return geo::area(1);
}
E
for debug in -g0 -gdwarf-4 -gdwarf-5 '-g -gz -ffunction-sections'; do
  g++ $debug -fPIC -c use.cc
  rejects 1 -shared -z defs use.o
  has err.txt 'geo::area\(int\)' 'use\.o' 'measure\(\)'
  [[ $debug == -g0 ]] || has err.txt 'use\.cc:3'
done
