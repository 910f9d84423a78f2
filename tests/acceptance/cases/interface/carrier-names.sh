# A carrier has no folders, yet its link finds the files that the first one did. Its own path is no other file's.
source "$ACCEPTANCE/support/program.bash"
mkdir static shared
compile() { gcc -g -fPIC -c -x c - -o "$1"; }
compile one.o <<<'int one(void) { return 1; }'
compile two.o <<<'int two(void) { return 2; }'
compile sum.o <<<'int one(void), two(void); int sum(void) { return one() + two(); }'
ar rc static/libfoo.a one.o
linux two.o -k shared -o shared/libfoo.so

carries() {
  linux sum.o "${@:2}" -k shared -o lib.so --carrier build.json
  json build.json '[.plan.inputs[].library | values] | join(" ")' "$1"
  "$DOWNHAUL" verify build.json
}
carries :libfoo.a -L static -lfoo shared/libfoo.so
carries :libfoo.a shared/libfoo.so -L static -lfoo
carries foo -L shared -lfoo static/libfoo.a

refused 1 'lib.so: two products' -- linux sum.o -k shared -o lib.so --carrier ./lib.so
refused 1 'sum.o: it is both an input and a product' -- linux sum.o -k shared -o lib.so --carrier ./sum.o
