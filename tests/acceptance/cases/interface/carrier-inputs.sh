# A carrier holds all that its link read, however it was found, and its plan links the same bytes again.
source "$ACCEPTANCE/support/program.bash"
mkdir -p a b lib out flat
part() { echo "int $2(void) { return 1; }" | gcc -g -fPIC -c -x c - -o "$1"; }
part a/util.o left
part b/util.o right
for name in thin packed scripted shared; do part lib/$name.o $name; done
(cd lib && ar rcT libthin.a thin.o && ar rc libpacked.a packed.o && gcc -shared shared.o -o libshared.so)
echo "INPUT($PWD/lib/scripted.o -lpacked)" >lib/libscript.so
printf '%s\n' EXPORTS thin packed >lib/list.def
found=(-L lib -lthin -lscript -lpacked -lshared --def lib/list.def -k shared -o out/lib.so)

linux a/util.o b/util.o "$ACCEPTANCE/support/neutral-x86_64.json" "${found[@]}" --map out/lib.map --carrier both.json
json both.json '[.inputs[].name] | join(" ")' \
  'list.def util.o util.o neutral-x86_64.json libthin.a thin.o libscript.so scripted.o libpacked.a libshared.so'
jq .plan both.json >plan.json
lacks plan.json /
has out/lib.map a/util.o

linux a/util.o "${found[@]}" --carrier one.json
refused 1 'cannot be carried' -- linux a/util.o lib/libshared.so -k shared -o out/bad.so --carrier bad.json
absent out/bad.so bad.json
cp a/util.o lib/* flat
echo 'INPUT(scripted.o -lpacked)' >flat/libscript.so
rm -r a b lib
for carrier in both one; do "$DOWNHAUL" verify $carrier.json; done

jq .plan one.json >plan.json
(cd flat && "$DOWNHAUL" link --plan ../plan.json && cmp lib.so ../out/lib.so)
(cd flat && "$DOWNHAUL" link --plan ../plan.json -o ../lib.so && cmp ../lib.so ../out/lib.so)
refused 1 'state it in the plan' -- "$DOWNHAUL" link --plan plan.json --entry main
jq '.colour = 1' plan.json >wrong.json
refused 1 'wrong\.json' colour -- "$DOWNHAUL" link --plan wrong.json

with_carrier <<'E'
def write(file, version, **changes):
    carrier = load('one.json')
    carrier['plan'].update(version=version, **changes)
    Path(file).write_bytes(sealed(carrier))
write('same.json', '0.0.1')
write('drifted.json', '0.0.1', name='libother.so')
carrier = load('one.json')
write('escapes.json', carrier['plan']['version'], map='escaped.map', output='../escaped.so')
write('reads.json', carrier['plan']['version'], inputs=[*carrier['plan']['inputs'], {'file': 'lib.so'}])
E
exits 0 "$DOWNHAUL" verify same.json
refused 2 'downhaul 0\.0\.1' -- "$DOWNHAUL" verify drifted.json
exits 0 "$DOWNHAUL" diff drifted.json one.json --json
has err.txt 'warning: .*0\.0\.1'
json out.txt .carrier_changed true
refused 1 'its plan' -- "$DOWNHAUL" verify escapes.json
refused 1 'lib\.so: the carrier holds no such file' -- "$DOWNHAUL" verify reads.json
absent escaped.map ../escaped.so
refused 1 max-bytes -- "$DOWNHAUL" verify both.json --json --max-bytes 1024
refused 1 'two carriers or two libraries' -- "$DOWNHAUL" diff one.json lib.so
