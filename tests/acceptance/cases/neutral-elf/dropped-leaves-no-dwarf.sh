# What a link drops of a neutral object leaves no DWARF, and what only a native object keeps alive keeps its own.
source "$ACCEPTANCE/support/program.bash"
jq -n '["run", "unused", "called_from_c", "overridden"] as $names | {schema: "downhaul.object.v1", arch: "x86_64", unit: {name: "main.toy"},
  sections: [$names[] | {name: ., kind: "code", bytes: "c3"}],
  symbols: [$names[] | {name: ., kind: "function", section: ., size: 1, binding: (if . == "overridden" then "weak" else "global" end)}],
  exports: [{symbol: "run"}, {symbol: "overridden"}], lines: [$names[] | {function: ., file: "\(.).toy", rows: [{offset: 0, line: 1}]}]}' >toy.json
echo 'void called_from_c(void); void overridden(void) { called_from_c(); }' >native.c
described() { llvm-dwarfdump --debug-info "$1" | sed -n '/DW_TAG_subprogram/,/^$/s/.*DW_AT_name.*"\(.*\)".*/\1/p' | sort | paste -sd' '; }
check() {
  "$DOWNHAUL" link toy.json -t "$1" -k shared -o alone
  same "$(described alone)" 'overridden run'
  clang --target="$2" -c native.c
  "$DOWNHAUL" link toy.json native.o -t "$1" -k shared -o mixed
  same "$(described mixed)" 'called_from_c run'
  verified mixed
  lacks dwarf.txt 'unused\.toy'
}
check linux-x86_64 x86_64-linux-gnu
