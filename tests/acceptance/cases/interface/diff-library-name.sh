# `diff` fails when the name by which clients load a library changes, on each format that has one.
source "$ACCEPTANCE/support/program.bash"
echo 'int run(void) { return 0; }' >lib.c
# differs OLD NEW REGEX...
differs() {
  exits 1 "$DOWNHAUL" diff "$1" "$2" --exit-code
  has out.txt "${@:3}"
  exits 0 "$DOWNHAUL" diff "$1" "$2" --json
  json out.txt .library_changed true
  delta exports ''
}

for number in 1 2; do gcc -g -fPIC -shared lib.c -Wl,-soname,librun.so.$number -o $number.so; done
gcc -g -fPIC -shared lib.c -o none.so
differs 1.so 2.so '- soname librun\.so\.1$' '\+ soname librun\.so\.2$'
differs 1.so none.so '\+ no soname'

cc_for macho lib.c
dylib() { lld_darwin -dylib lib.o -install_name "$2" -compatibility_version "$3" -o "$1"; }
dylib old.dylib @rpath/librun.dylib 1.2
dylib moved.dylib /opt/librun.dylib 1.2
dylib raised.dylib @rpath/librun.dylib 1.3
differs old.dylib moved.dylib '\+ install name /opt/librun\.dylib$'
differs raised.dylib old.dylib '- compatibility version 1\.3\.0' '\+ compatibility version 1\.2\.0'
exits 0 "$DOWNHAUL" diff old.dylib raised.dylib --exit-code

cc_for coff lib.c
for name in run RUN run2; do lld-link /dll /noentry lib.o /export:run /out:$name.dll; done
differs run.dll run2.dll '- DLL name run\.dll$' '\+ DLL name run2\.dll$'
exits 0 "$DOWNHAUL" diff run.dll RUN.dll --exit-code
exits 0 "$DOWNHAUL" diff 1.so run.dll --exit-code
