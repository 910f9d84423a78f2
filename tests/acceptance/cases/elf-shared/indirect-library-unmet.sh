# A symbol that nothing defines is reported when only a dependency of a named library needs it.
echo 'int nowhere(void); int inner(void) { return nowhere(); }' >inner.c
echo 'int inner(void); int outer(void) { return inner(); }' >outer.c
echo 'int outer(void); int main(void) { return outer(); }' >main.c
gcc -B"$LD_DIR" -fPIC -shared inner.c -o libinner.so
gcc -B"$LD_DIR" -fPIC -shared outer.c -L. -linner -o libouter.so
exits 1 gcc -B"$LD_DIR" main.c -L. -louter -Wl,--no-allow-shlib-undefined,-rpath-link,. -o main
has err.txt nowhere
gcc -B"$LD_DIR" main.c -L. -louter -Wl,--allow-shlib-undefined,-rpath-link,. -o main
gcc -B"$LD_DIR" -shared -fPIC main.c -L. -louter -Wl,-rpath-link,. -o libmain.so

# So is a version that the dependency has lost.
echo 'int inner(void) { return 0; }' >inner.c
versioned() {
  echo "$1 { inner; };" >inner.map
  gcc -B"$LD_DIR" -fPIC -shared inner.c -Wl,--version-script=inner.map -o libinner.so
}
versioned NEW
gcc -B"$LD_DIR" -fPIC -shared outer.c -L. -linner -o libouter.so
gcc -B"$LD_DIR" main.c -L. -louter -Wl,-rpath-link,. -o main
versioned OLD
exits 1 gcc -B"$LD_DIR" main.c -L. -louter -Wl,-rpath-link,. -o main
has err.txt 'inner@NEW' libouter
