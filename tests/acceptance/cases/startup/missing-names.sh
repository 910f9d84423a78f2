# On every C library, an import of what only its headers have is refused with the way out, and an unknown name warns.
source "$ACCEPTANCE/support/startup.bash"
# try STATUS TARGET NAME REGEX
try() {
  calls "$3"
  exits "$1" "$DOWNHAUL" link calls.json --export "call_$3" -t "$2" -k shared -o library
  has err.txt "$4"
}
for row in linux-x86_64-gnu:__errno_location linux-x86_64-musl:__errno_location darwin-x86_64:__error \
  windows-x86_64-msvc:_errno windows-x86_64-gnu:_errno; do
  target=${row%:*}
  try 1 "$target" errno "only the headers.* errno.*use ${row#*:}"
  try 1 "$target" assert 'assert.*use _+assert'
  for name in alloca isfinite; do try 1 "$target" $name "$name.*define it in an input"; done
  try 0 "$target" putz 'warning.*has no putz.*spelling'

  # An input's own definition takes the import's place.
  calls isfinite
  jq -n '{schema: "downhaul.object.v1", arch: "x86_64", sections: [{name: "code", kind: "code", bytes: "c3"}],
    symbols: [{name: "isfinite", kind: "function", section: "code", size: 1}]}' >own.json
  quietly calls.json own.json --export call_isfinite -t "$target" -k shared -o library
done
try 1 windows-x86_64-gnu snprintf 'snprintf.*use _snprintf'
try 1 windows-x86_64 __argc 'use __p___argc'
