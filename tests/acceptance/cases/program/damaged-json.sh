# The error for JSON that is empty, cut short or mistyped says so, with the line and the place.
source "$ACCEPTANCE/support/program.bash"
start='{"schema": "downhaul.object.v1", "arch": "x86_64",'
object() { echo "$start $1" >module.json; refused 1 "module\\.json: $2" -- linux module.json -k shared -o lib.so; }
object '' 'neutral object: it is cut short.* line 2'
object '}' 'neutral object: trailing comma at line 1'
object '"symbols": [{"name": "f",' 'symbols\[0\]: it is cut short.* line 2'
object '"arch": "aarch64"}' 'neutral object: duplicate field `arch`'

plan() { refused 1 "plan\\.json: .*$1" -- "$DOWNHAUL" link --plan plan.json; }
: >plan.json
plan 'it is empty'
refused 1 'plan\.json: it is empty' -- "$DOWNHAUL" verify plan.json
echo '{"inputs": [{"file": ' >plan.json
plan 'inputs\[0\]\.file: it is cut short'
echo '{"rpaths": ["/a"], "rpaths": ["/b"]}' >plan.json
plan 'duplicate field `rpaths`'
iconv -t UTF-16LE <<<'{}' >plan.json
plan 'UTF-16 with a byte-order mark'
