# An @file, a script or an archive that holds itself, or that multiplies, is stopped at a limit. So is deep JSON.
source "$ACCEPTANCE/support/limits.bash"
echo 'int answer(void) { return 42; }' >answer.c
cc_for elf answer.c

echo '@loop @loop' >loop
stopped loop 'limit of 32' -- "$DOWNHAUL" link @loop
for linker in "$LD_GNU" "$LD_MSVC" "$LD_DARWIN" "$LD_WASM"; do stopped loop 'limit of 32' -- "$linker" @loop; done

echo 'GROUP(script script)' >script
stopped script 'limit of 32' -- link_for elf script

# thin NAME MEMBER...
thin() { { echo '!<thin>'; printf '%-48s0         `\n' "${@:2}"; } >"$1"; }
thin self.a self.a/ self.a/
for format in elf coff macho wasm; do stopped 'self\.a' 'limit of 32' -- link_for $format self.a; done

cp answer.o inner
for _ in {1..34}; do
  { printf '!<arch>\n%-48s%-10d`\n' inner/ "$(stat -c %s inner)"; cat inner; } >outer
  mv outer inner
done
stopped inner 'limit of 32' -- link_for elf inner
stopped inner 'limit of 32' -- "$DOWNHAUL" dump inner

# Each of thirty files names the next twice, which makes a billion names.
for n in {1..30}; do
  echo "@list$((n + 1)) @list$((n + 1))" >"list$n"
  echo "INPUT(script$((n + 1)) script$((n + 1)))" >"script$n"
  thin "thin$n" "thin$((n + 1))/" "thin$((n + 1))/"
done
touch list31
echo "INPUT()" >script31
thin thin31 answer.o/
stopped '@files' 'limit of 10000' -- "$LD_GNU" @list1
stopped script 'limit of 10000' -- link_for elf script1
stopped thin 'limit of 10000' -- link_for elf thin1

# Nor may a file name a stream, which might never end.
mkfifo pipe
echo 'INPUT(pipe)' >script
thin piped.a pipe/
for input in script piped.a; do stopped pipe 'plain files' -- timeout 60 "$DOWNHAUL" link $input -o out -t linux-x86_64 -k shared; done

deep=$(printf '[%.0s' {1..100000})
echo "{\"schema\": \"downhaul.object.v1\", \"arch\": \"x86_64\", \"types\": [{\"of\": $deep" >object.json
echo "{\"tapi_tbd_version\": 5, \"libraries\": $deep" >stub.tbd
echo "{\"plan\": $deep" >record.json
stopped 'object\.json' 'recursion limit' -- link_for elf object.json
stopped 'stub\.tbd' 'recursion limit' -- link_for macho stub.tbd
stopped 'record\.json' 'recursion limit' -- "$DOWNHAUL" link --plan record.json
stopped 'record\.json' 'recursion limit' -- "$DOWNHAUL" verify record.json
