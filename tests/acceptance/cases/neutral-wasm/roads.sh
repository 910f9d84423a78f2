# Neutral objects' imports, constructors, thread-locals, exports and lines are the same by every road.
source "$ACCEPTANCE/support/wasm.bash"
# object CALLS FILTER: an object with a function for each key, which calls the key's value.
object() {
  jq -n "($1 | to_entries)"' as $calls | {parameters: [], results: []} as $signature
    | {schema: "downhaul.object.v1", arch: "wasm32", sections: [$calls[] | {name: .key, kind: "code", bytes: "001000000000000b"}],
    symbols: [($calls[] | {name: .key, kind: "function", section: .key, size: 8, $signature}),
      ([$calls[].value] | unique[] | {name: ., kind: "function", $signature})],
    relocations: [$calls[] | {section: .key, offset: 2, kind: "call", symbol: .value}],
    imports: ([$calls[].value] | unique | map({symbol: ., library: "host"}))} | '"$2"
}
object '{a1: "first", a3: "third", stop: "fail", unused: "fail"}' '
  .sections += [{name: "tls", kind: "thread_data", bytes: "07000000", align: 128}]
  | .symbols += [{name: "hits_address", kind: "function"}, {name: "hits", kind: "thread_local", section: "tls", size: 4}]
  | .tls_accessors = [{function: "hits_address", variable: "hits"}]
  | .constructors = [{function: "a3"}, {function: "a1", priority: 100}]
  | .exports = [{symbol: "stop", name: "halt"}, {symbol: "hits_address"}, {symbol: "shared"}]
  | .lines = [{function: "stop", file: "a.toy", rows: [{offset: 0, line: 5}]}, {function: "unused", file: "unused.toy", rows: [{offset: 0, line: 9}]}]' >a.json
object '{b2: "second"}' '.sections += [{name: "data", kind: "data", bytes: "2a000000", align: 4}]
  | .symbols += [{name: "shared", kind: "data", section: "data", size: 4}] | .constructors = [{function: "b2", priority: 200}]' >b.json
link() { "$DOWNHAUL" link -t freestanding-wasm32 "$@"; }
link a.json -k object -o a.o
link b.json -k object -o b.o
link a.json b.json -k static -o libboth.a
for inputs in 'a.json b.json' 'a.o b.o' 'a.json b.o' 'a.o b.json' libboth.a; do
  for way in link dialect; do
    echo "$inputs by $way" >&2
    # shellcheck disable=SC2086
    case $way in
      link) exits 0 link $inputs -k module --keep hits_address -o lib.wasm ;;
      dialect) exits 0 "$LD_WASM" --no-entry -u hits_address $inputs -o lib.wasm ;;
    esac
    same "$(<err.txt)" ''
    llvm-dwarfdump --debug-line lib.wasm >lines.txt
    has lines.txt 'a\.toy' '^0x0+[1-9a-f][0-9a-f]? +5 '
    lacks lib.wasm '\.neutral'
    [[ $inputs != a.json* ]] || lacks lib.wasm 'unused\.toy'
    in_node <<'END'
const said = [], say = word => () => said.push(word);
const lib = load('lib.wasm', {host: {first: say(1), second: say(2), third: say(3), fail: say(0)}}), hits = lib.hits_address();
eq(exported('lib.wasm'), ['halt', 'hits_address', 'memory', 'shared']);
eq([said, i32(lib.memory, hits), hits % 128, i32(lib.memory, lib.shared.value)], [[1, 2, 3], 7, 0, 42]);
END
  done
done

exits 0 link libboth.a -k module -o empty.wasm --rpath /opt
has err.txt 'empty.*libboth\.a' '--rpath has no effect'
exits 0 "$LD_WASM" --no-entry b.json -o named.wasm --soname $'caf\xe9'
has err.txt 'name is not UTF-8'
