# Each object reaches the library that it imports a name from, by every road. A definition takes the place of both.
source "$ACCEPTANCE/support/macho.bash"
declare -A jump=([x86_64]=e900000000 [aarch64]=00000014) field=([x86_64]=1 [aarch64]=0)
echo 'int version(void) { return N; }' >version.c
echo 'int printf(const char *, ...), sound(void), video(void); int main(void) { printf("%d %d", sound(), video()); }' >main.c
for t in $TARGETS; do
  target $t
  cpu=${ARCH/arm64/aarch64} number=0
  link() { "$DOWNHAUL" link -t "darwin-$cpu" "$@"; }
  for name in sound video; do
    compile -DN=$((++number)) version.c
    dylib lib$name.dylib version.o
    jq -n --arg name $name --arg arch "$cpu" --arg bytes "${jump[$cpu]}" --argjson offset "${field[$cpu]}" '
      {schema: "downhaul.object.v1", $arch, sections: [{name: "code", kind: "code", $bytes}],
      symbols: [{$name, kind: "function", section: "code", size: ($bytes | length / 2)}, {name: "version", kind: "function"}],
      relocations: [{section: "code", $offset, kind: "call", symbol: "version"}],
      imports: [{symbol: "version", library: "@rpath/lib\($name).dylib"}], exports: [{symbol: $name}]}' >$name.json
    link $name.json -k object -o $name.o
  done
  link sound.json video.json -k static -o libboth.a
  compile -DN=3 version.c main.c
  for inputs in 'sound.json video.json' 'video.o sound.json' libboth.a; do
    # shellcheck disable=SC2086
    program main main.o $inputs
    prints '1 2' main
  done
  link sound.json video.json -k shared -o both.dylib
  program main main.o both.dylib
  prints '1 2' main
  program main main.o sound.json video.o version.o
  prints '3 3' main
done
