# No name from an input can steer a terminal, or pass for a line of its own, in an error, a warning, a map or a listing.
source "$ACCEPTANCE/support/program.bash"
odd=$'\e[2J\xe2\x80\xae\nforged'
shown='\\x1b\[2J\\xe2\\x80\\xae\\nforged'
is_text() {
  has "$1" "${@:2}"
  LC_ALL=C lacks "$1" $'\e' $'\xe2\x80\xae' '^forged'
}
cat >odd.c <<'END'
#define ODD(name) __asm__(name "\033[2J\342\200\256\nforged")
#ifdef NEEDY
void absent(void) ODD("absent");
void call(void) { absent(); }
#else
int present(void) ODD("present");
int present(void) { return 1; }
#endif
END
compile() { cc_for "$1" odd.c -o "lib$odd.o"; cc_for "$1" -DNEEDY odd.c -o needy.o; }
for row in coff:windows-x86_64:shared macho:darwin-aarch64:shared wasm:freestanding-wasm32:module elf:linux-x86_64:shared; do
  IFS=: read -r format target kind <<<"$row"
  compile "$format"
  link() { "$DOWNHAUL" link -t "$target" --no-gc-sections -o out "$@"; }
  link -k "$kind" "lib$odd.o" --map map.txt
  is_text map.txt "lib$shown" "present$shown"
  exits 1 link -k "$kind" "lib$odd.o" "./lib$odd.o"
  is_text err.txt "duplicate symbol: present$shown" "defined in lib$shown"
  exits 1 link -k bin --entry call needy.o
  is_text err.txt "undefined symbol: absent$shown"
  "$DOWNHAUL" dump "lib$odd.o" >dump.txt
  is_text dump.txt "present$shown"
done

exits 0 "$LD_GNU" -e call needy.o "lib$odd.o" --warn-unresolved-symbols --trace --print-gc-sections --gc-sections
is_text out.txt "^lib$shown" "removing unused .* in lib$shown"
is_text err.txt "warning: undefined symbol: absent$shown" '^  referenced by'
"$LD_GNU" -shared "lib$odd.o" -soname "$odd" -o "lib$odd.so"
"$LD_GNU" -shared needy.o -o other.so
for command in exports header 'diff other.so'; do
  "$DOWNHAUL" $command "lib$odd.so" >said.txt 2>&1
  is_text said.txt present
done

exits 1 "$LD_GNU" "gone$odd.o"
is_text err.txt "gone$shown"
exits 3 "$LD_GNU" -shared needy.o -o "gone$odd/lib.so"
is_text err.txt "gone$shown"
jq -n --arg odd "$odd" '{schema: "downhaul.object.v1", arch: "x86_64", ($odd): 1}' >odd.json
exits 1 linux odd.json -k shared -o lib.so
is_text err.txt "$shown"
exits 1 "$DOWNHAUL" link $'--\e[2J\xe2\x80\xae'
is_text err.txt 'unexpected argument'
