# However an editor saved a text input, the output is the same.
source "$ACCEPTANCE/support/program.bash"
cat >lib.c <<'END'
int first(void) { return 1; }
int second(void) { return 2; }
int third(void) { return 3; }
END
echo 'int outside(void); int call(void) { return outside(); }' >call.c
for format in elf coff macho wasm; do
  cc_for $format -ffunction-sections lib.c -o $format.o
  cc_for $format call.c -o $format-call.o
done

declare -A savings=(
  [crlf]='s/\n/\r\n/g'
  [byte-order-mark]='s/^/\xef\xbb\xbf/'
  [tabs]='s/ +/\t/g'
  [trailing-blanks]='s/\n/ \t \n/g'
  [blank-lines]='s/^|\n/\n\n \n\t\n/g'
  [no-final-newline]='s/\n$//'
)
savings[all]=$(printf '%s;' "${savings[blank-lines]}" "${savings[trailing-blanks]}" \
  "${savings[no-final-newline]}" "${savings[tabs]}" "${savings[crlf]}" "${savings[byte-order-mark]}")

# alike TEXT ARG...: the link reads the file `text`. Its output depends on that, but not on how it was saved.
alike() {
  local saving
  rm -f out
  : >text
  "$DOWNHAUL" "${@:2}" 2>err.txt || : >out
  mv out unread
  printf '%b\n' "$1" | tee clean >text
  "$DOWNHAUL" "${@:2}"
  mv out expected
  exits 1 cmp unread expected
  for saving in "${!savings[@]}"; do
    echo "$saving: ${*:2}"
    sed -Ez "${savings[$saving]}" clean >text
    "$DOWNHAUL" "${@:2}"
    cmp expected out
    rm out
  done
  for saving in UTF-16LE UTF-16BE; do
    echo "$saving: ${*:2}"
    sed -Ez "${savings[all]}" clean | iconv -f UTF-8 -t $saving >text
    "$DOWNHAUL" "${@:2}"
    cmp expected out
    rm out
  done
}
elf=(link -t linux-x86_64 -k shared -o out)
gnu=(-flavor gnu -shared -o out)
mingw=(-flavor gnu -m i386pep --shared -o out)
msvc=(-flavor link /dll /noentry /out:out)
darwin=(-flavor darwin -dylib -o out)
wasm=(-flavor wasm --no-entry -o out)

alike 'elf.o --name\n"name"' "${elf[@]}" @text
alike "elf.o -soname\n'name'" "${gnu[@]}" @text
alike 'coff.o /export:first\n"/export:second"' "${msvc[@]}" @text
alike 'macho.o -install_name\nname' "${darwin[@]}" @text
alike 'wasm.o --export\nfirst' "${wasm[@]}" @text
alike 'wasm.o --export\n"first"' "${wasm[@]}" --rsp-quoting=windows @text

definitions='LIBRARY name.dll\nEXPORTS ; A comment.\n  first @2\n  other = second\n  third @7 NONAME'
alike "$definitions" "${elf[@]}" elf.o --def text
alike "$definitions" "${msvc[@]}" coff.o /def:text
alike 'V1 { # A comment.\n  global: first;\n  local: *;\n};\nV2 { second; } V1;' "${gnu[@]}" elf.o --version-script text
alike '{ global: first;\n  local: *; };' "${mingw[@]}" coff.o --version-script text
alike '{\n  first;\n  sec*;\n};' -flavor gnu -pie -e first -o out elf.o --dynamic-list text
alike '{\n  first;\n};' -flavor gnu -pie -e first -o out elf.o --export-dynamic-symbol-list text
alike 'first\nsecond' "${gnu[@]}" elf.o --retain-symbols-file text
alike '/* A\n  comment. */\nGROUP ( elf.o\n  AS_NEEDED ( elf-call.o ) )' "${gnu[@]}" text
alike 'region = rom, 0x1000, 0x1000, rx # A comment.\nsize = 0x800\nfill = 0xa5' \
  link elf.o -t freestanding-x86_64 -k bin --entry first --format flat -o out --layout text

alike 'macho.o\nmacho-call.o' "${darwin[@]}" -undefined dynamic_lookup -filelist text
alike '_first\n_sec* # A comment.' "${darwin[@]}" macho.o -exported_symbols_list text
alike '_first\n_second' "${darwin[@]}" macho.o -unexported_symbols_list text
alike '_third\narm64: _second' "${darwin[@]}" macho.o -order_file text
alike "--- !tapi-tbd\ntbd-version: 4\ntargets: [ x86_64-macos,\n  arm64-macos ]\ninstall-name: '/usr/lib/liba.dylib'
current-version: 2.1\nexports:\n  - targets: [ arm64-macos ]\n    symbols:\n      - _outside\n..." \
  "${darwin[@]}" macho-call.o text
alike '{\n  "tapi_tbd_version": 5,\n  "main_library": {"target_info": [{"target": "arm64-macos"}],
  "install_names": [{"name": "/usr/lib/liba.dylib"}], "exported_symbols": [{"text": {"global": ["_outside"]}}]}\n}' \
  "${darwin[@]}" macho-call.o text
alike 'outside' "${wasm[@]}" wasm-call.o --export=call --allow-undefined-file=text

# JSON has no raw tab in a string.
alike "$(jq '.unit.producer = "toyc"' "$ACCEPTANCE/support/neutral-x86_64.json")" "${elf[@]}" text
alike "$(jq -n '{target: "linux-x86_64", kind: "shared", inputs: [{file: "elf.o"}]}')" link --plan text -o out

# A carrier is verified byte for byte, so one that was saved again is refused, with the reason.
"$DOWNHAUL" "${elf[@]}" elf.o --carrier carrier.json
for saving in crlf byte-order-mark trailing-blanks blank-lines no-final-newline; do
  sed -Ez "${savings[$saving]}" carrier.json >text
  refused 1 'text: it is not in canonical form' -- "$DOWNHAUL" verify text
done
