# A neutral object's imports, hooks, thread-locals, exports and lines are the same by every road, on each architecture.
source "$ACCEPTANCE/support/cross.bash"
source "$ACCEPTANCE/support/neutral.bash"
# `jump` is a tail call to its relocation's symbol. The hooks and `root` are nothing else.
declare -A jump=([x86_64]=e900000000 [aarch64]=00000014 [riscv64]=1703000067000300) field=([x86_64]=1 [aarch64]=0 [riscv64]=0)
cat >host.c <<'END'
#include <dlfcn.h>
#include <stdio.h>
int main(void) {
  void *library = dlopen("./lib.so", RTLD_NOW);
  if (!library) return puts(dlerror()), 1;
  printf("%g %d %d ", ((double (*)(double))dlsym(library, "cube_root"))(27), *((int *(*)(void))dlsym(library, "hits_address"))(),
         *(int *)dlsym(library, "shared"));
  return dlclose(library);
}
END
echo 'int printf(const char *, ...); void say_up(void) { printf("up "); } void say_down(void) { printf("down"); }' >say.c
for arch in x86_64 aarch64 riscv64; do
  "$arch-linux-gnu-gcc" -shared -fPIC say.c -Wl,-soname,libsay.so -o libsay.so
  "$arch-linux-gnu-gcc" host.c -o host
  jq -n --arg arch $arch --arg jump "${jump[$arch]}" --argjson at "${field[$arch]}" '
    {up: "say_up", down: "say_down", root: "cbrt", unused: "cbrt"} | to_entries as $calls | {schema: "downhaul.object.v1", $arch,
    sections: [($calls[] | {name: .key, kind: "code", bytes: $jump}), {name: "own", kind: "thread_data", bytes: "07000000"}],
    symbols: [($calls[] | {name: .key, kind: "function", section: .key, size: ($jump | length / 2)}),
      (("say_up", "say_down", "cbrt", "hits_address") | {name: ., kind: "function"}), {name: "hits", kind: "thread_local", section: "own", size: 4}],
    relocations: [$calls[] | {section: .key, offset: $at, kind: "call", symbol: .value}],
    imports: [{symbol: "cbrt", library: "math"}, (("say_up", "say_down") | {symbol: ., library: "libsay.so"})],
    constructors: [{function: "up"}], destructors: [{function: "down"}], tls_accessors: [{function: "hits_address", variable: "hits"}],
    exports: [{symbol: "root", name: "cube_root"}, {symbol: "hits_address"}, {symbol: "shared"}],
    lines: [{function: "root", file: "a.toy", rows: [{offset: 0, line: 5}]}, {function: "unused", file: "unused.toy", rows: [{offset: 0, line: 9}]}]}' >a.json
  jq -n --arg arch $arch '{schema: "downhaul.object.v1", $arch, sections: [{name: "data", kind: "data", bytes: "2a000000"}],
    symbols: [{name: "shared", kind: "data", section: "data", size: 4}]}' >b.json
  link() { "$DOWNHAUL" link -t "linux-$arch" "$@"; }
  link a.json -k object -o a.o
  link b.json -k object -o b.o
  link a.json b.json -k object -o both.o
  "$arch-linux-gnu-ld" -r a.o b.o -o joined.o
  link a.json b.json -k static -o libboth.a
  for inputs in 'a.json b.json' 'a.o b.o' 'a.json b.o' 'a.o b.json' both.o joined.o libboth.a; do
    for way in link dialect; do
      echo "$arch: $inputs by $way" >&2
      # shellcheck disable=SC2086
      case $way in
        link) exits 0 link $inputs -k shared --keep hits_address -o lib.so ;;
        dialect) exits 0 "$LD_GNU" -shared -u hits_address --gc-sections $inputs -o lib.so ;;
      esac
      same "$(<err.txt)" ''
      same "$(dynamic_names lib.so)" 'cube_root hits_address shared'
      same "$(llvm-addr2line -s -e lib.so "$(dynamic_address lib.so cube_root)")" a.toy:5
      if [[ $arch == x86_64 ]]; then run=(./host); else run=(emulated ./host); fi
      same "$(LD_LIBRARY_PATH=. "${run[@]}")" 'up 3 7 42 down'
    done
  done
done

echo 'a program exports them too, and a version script still hides what an object states' >&2
link a.o b.o -k bin --env gnu --entry root -o program 2>err.txt
same "$(dynamic_names program)" 'cube_root hits_address shared'
echo '{ global: cube_root; local: *; };' >lib.map
"$LD_GNU" -shared a.o b.o --version-script lib.map -o lib.so
same "$(dynamic_names lib.so)" cube_root

exits 0 link libboth.a -k shared -o empty.so
has err.txt 'warning.*empty.*libboth\.a.*--export'
