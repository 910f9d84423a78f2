# A neutral object's call to another's exported function reaches it by every road, though libc has the name.
# A weak definition gives way.
source "$ACCEPTANCE/support/cross.bash"
declare -A answer=([x86_64]=b82a000000c3 [aarch64]=40058052c0035fd6 [riscv64]=1305a00267800000)
declare -A jump=([x86_64]=e900000000 [aarch64]=00000014 [riscv64]=1703000067000300) field=([x86_64]=1 [aarch64]=0 [riscv64]=0)
echo '#include <dlfcn.h>
int main(void) { return ((int (*)(void))dlsym(dlopen("./lib.so", RTLD_NOW), "run"))() == 42 ? 42 : 3; }' >host.c
link() { "$DOWNHAUL" link -t "linux-$arch" "$@"; }
reaches() { if [[ $arch == x86_64 ]]; then exits "$1" ./host; else exits "$1" emulated ./host; fi; }
for arch in x86_64 aarch64 riscv64; do
  "$arch-linux-gnu-gcc" host.c -o host
  jq -n --arg arch $arch --arg bytes "${answer[$arch]}" '{schema: "downhaul.object.v1", $arch, sections: [{name: "a", kind: "code", $bytes}],
    symbols: [{name: "random", kind: "function", section: "a", size: ($bytes | length / 2)}], exports: [{symbol: "random"}]}' >a.json
  jq -n --arg arch $arch --arg bytes "${jump[$arch]}" --argjson offset "${field[$arch]}" '{schema: "downhaul.object.v1", $arch,
    sections: [{name: "b", kind: "code", $bytes}], relocations: [{section: "b", $offset, kind: "call", symbol: "random"}],
    symbols: [{name: "random", kind: "function"}, {name: "run", kind: "function", section: "b", size: ($bytes | length / 2)}],
    exports: [{symbol: "run"}]}' >b.json
  link a.json -k object -o a.o
  link b.json -k object -o b.o
  link a.json b.json -k object -o both.o
  link a.json b.json -k static -o libboth.a
  for inputs in 'a.json b.json' 'a.o b.o' both.o libboth.a; do
    echo "$arch: $inputs" >&2
    # shellcheck disable=SC2086
    link $inputs -k shared --keep run -o lib.so
    reaches 42
    # shellcheck disable=SC2086
    "$LD_GNU" -shared -u run $inputs -o lib.so
    reaches 42
  done
  jq '.symbols[0].binding = "weak"' a.json >weak.json
  link weak.json b.json -k shared -o lib.so
  reaches 3
done
