# --trace names the inputs that were taken, and -Map and -M say where their sections and symbols lie.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int taken(void); int entry(void) { return taken(); }' >main.c
echo 'int taken(void) { return 1; }' >taken.c
echo 'int spare(void) { return 2; }' >spare.c
gcc -fPIC -c main.c taken.c spare.c
ar rcs libparts.a taken.o spare.o

exits 0 "$LD_GNU" -shared --trace main.o libparts.a -Map=out.map -o libout.so
has out.txt 'main\.o' 'libparts\.a'
lacks out.txt 'spare\.o'
address=$(nm libout.so | awk '$3 == "taken" { sub(/^0+/, "", $1); print $1 }')
has out.map '\.text' 'main\.o' 'libparts\.a\(taken\.o\)' "$address .* taken$"
lacks out.map spare

exits 0 "$LD_GNU" -shared -M main.o libparts.a -o libout.so
cmp out.txt out.map
