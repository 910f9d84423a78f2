# The manual's release check passes a library that has only grown, and fails one whose export has changed.
awk '/^```/ { if (inside) exit; inside = 1; next } inside' "$ACCEPTANCE/../../docs/interfaces.md" >check.sh
mkdir release
echo 'int run(int n) { return n; }' >demo.c
gcc -g -fPIC -c demo.c
"$DOWNHAUL" link demo.o -o release/libdemo.so -t linux-x86_64 -k shared --carrier release/build.json

echo 'int more(void) { return 1; }' >>demo.c
exits 0 env PATH="$LD_DIR:$PATH" sh check.sh
has demo.h '^int more\(void\);'
sed -i 's/int n/long n/' demo.c
exits 1 env PATH="$LD_DIR:$PATH" sh check.sh
has out.txt '\+ int run\(long n\);'
