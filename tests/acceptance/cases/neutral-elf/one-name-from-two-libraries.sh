# ELF's loader finds a name in whichever library comes first, so importing one name from two is refused, naming both.
for name in sound video; do
  jq -n --arg name $name '{schema: "downhaul.object.v1", arch: "x86_64", sections: [{name: "code", kind: "code", bytes: "e900000000"}],
    symbols: [{$name, kind: "function", section: "code", size: 5}, {name: "version", kind: "function"}],
    relocations: [{section: "code", offset: 1, kind: "call", symbol: "version"}],
    imports: [{symbol: "version", library: "lib\($name).so"}], exports: [{symbol: $name}]}' >$name.json
done
exits 1 "$DOWNHAUL" link sound.json video.json -o both.so -t linux-x86_64 -k shared
has err.txt version 'libsound\.so' 'libvideo\.so'
