# A static PIE has no loader, so a neutral object's imports come from the C library's archive, by every road.
cat >toy.json <<'END'
{"schema": "downhaul.object.v1", "arch": "x86_64",
 "sections": [{"name": "a", "kind": "code", "bytes": "e900000000"}, {"name": "b", "kind": "code", "bytes": "e900000000"}],
 "symbols": [{"name": "resolve", "kind": "function", "section": "a", "size": 5}, {"name": "realpath", "kind": "function"},
             {"name": "later", "kind": "function", "section": "b", "size": 5}, {"name": "atexit", "kind": "function"}],
 "relocations": [{"section": "a", "offset": 1, "kind": "call", "symbol": "realpath"},
                 {"section": "b", "offset": 1, "kind": "call", "symbol": "atexit"}],
 "imports": [{"symbol": "realpath", "library": "c"}, {"symbol": "atexit", "library": "c"}]}
END
echo '#include <stdio.h>
char *resolve(const char *, char *); int later(void (*)(void));
static void bye(void) { printf(" bye"); }
int main(void) { later(bye), printf("%s", resolve("/.", 0)); }' >main.c
gcc -c main.c
"$DOWNHAUL" link toy.json -t linux-x86_64 -k object -o toy.o
"$DOWNHAUL" link toy.json -t linux-x86_64 -k static -o libtoy.a
for input in toy.json toy.o libtoy.a; do
  gcc -B"$LD_DIR" -static-pie main.o -Wl,$input -o program
  llvm-readelf -d program >dynamic.txt
  lacks dynamic.txt NEEDED
  same "$(./program)" '/ bye'
done

echo 'an import that no archive has is an error' >&2
jq '.imports[0].library = "libother.so" | (.. | select(. == "realpath")) = "other"' toy.json >other.json
exits 1 gcc -B"$LD_DIR" -static-pie main.o -Wl,other.json -o program
has err.txt 'other is imported from libother.so, and a static executable loads no library'
