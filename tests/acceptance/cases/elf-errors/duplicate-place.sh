# A duplicate function or variable is demangled, with the object, file and line of each definition.
source "$ACCEPTANCE/support/gnu.bash"
printf '%s\n' 'namespace geo {' 'int sides = 3;' 'int area(int n) { return n; }' '}' >one.cc
{ printf '\n\n\n'; cat one.cc; } >two.cc
g++ -g -fPIC -c one.cc two.cc
rejects 1 -shared one.o two.o
has err.txt 'geo::sides' 'geo::area\(int\)' 'one\.o' 'two\.o' 'one\.cc:2' 'one\.cc:3' 'two\.cc:5' 'two\.cc:6'
