# --decode gives back the lines that a neutral object stated, and as much of its frames as each format holds.
source "$ACCEPTANCE/support/neutral.bash"
# comes_back TARGET FILTER: the lines are the same, and so are the frames that jq's filter leaves.
comes_back() {
  demo "${1#*-}"
  for kind in object shared; do
    "$DOWNHAUL" link demo.json -t "$1" -k $kind -o out
    "$DOWNHAUL" dump out --decode --json >dump.json
    diff <(jq -S '.lines | sort_by(.function)' demo.json) <(jq -S '.lines | sort_by(.function)' dump.json)
    frames="[.frames[] | select(.prologue | length > 0) | del(.table) | $2] | unique"
    diff <(jq -S "$frames" demo.json) <(jq -S "$frames" dump.json)
  done
}
comes_back linux-aarch64 .
# DWARF neither follows the stack pointer once a frame register is set, nor tells where an epilogue's first instruction starts.
comes_back linux-x86_64 'select(.function == "inner") | del(.epilogues[].start)'
comes_back windows-aarch64 .
# Win64 states no epilogues.
comes_back windows-x86_64 'del(.epilogues)'
# A compact word tells where things lie in the function's body, and of no instruction.
comes_back darwin-x86_64 'select(.function == "inner") | .prologue | map(del(.end))'
