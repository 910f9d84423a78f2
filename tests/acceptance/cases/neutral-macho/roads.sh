# Neutral objects' imports, hooks, priorities, thread-locals, exports and lines are the same by every road, with no SDK.
source "$ACCEPTANCE/support/macho.bash"
# `jump` is a tail call to its relocation's symbol. Every function but the accessor is nothing else.
declare -A jump=([x86_64]=e900000000 [aarch64]=00000014) field=([x86_64]=1 [aarch64]=0)
{ echo 'int printf(const char *, ...);'; for word in a1 a2 a3 b1 b2 a9 b9; do echo "void say_$word(void) { printf(\"$word \"); }"; done; } >say.c
cat >main.c <<'END'
#include <stdio.h>
int length(const char *), *hits_address(void);
extern int shared;
int main(void) { printf("%d %d %ld %d ", length("abc"), *hits_address(), (long)hits_address() % 128, shared); }
END
# object CALLS FILTER: an object with a function for each key, which jumps to the key's value.
object() {
  jq -n --arg arch "$cpu" --arg jump "${jump[$cpu]}" --argjson at "${field[$cpu]}" "($1 | to_entries)"' as $calls
    | {schema: "downhaul.object.v1", $arch, sections: [$calls[] | {name: .key, kind: "code", bytes: $jump}],
    symbols: ([$calls[] | {name: .key, kind: "function", section: .key, size: ($jump | length / 2)}]
      + ([$calls[].value] - [$calls[].key] | unique | map({name: ., kind: "function"}))),
    relocations: [$calls[] | {section: .key, offset: $at, kind: "call", symbol: .value}],
    imports: [$calls[].value | select(startswith("say_")) | {symbol: ., library: "@rpath/libsay.dylib"}]} | '"$2"
}
for t in $ARCHS; do
  target $t
  cpu=${ARCH/arm64/aarch64}
  compile say.c main.c
  dylib libsay.dylib say.o
  object '{a1: "say_a1", a2: "say_a2", a3: "say_a3", a9: "say_a9", measure: "own", own: "strlen", unused: "own"}' '
    .sections += [{name: "tls", kind: "thread_data", bytes: "07000000", align: 128}]
    | .symbols += [{name: "hits_address", kind: "function"}, {name: "hits", kind: "thread_local", section: "tls", size: 4}]
    | .imports += [{symbol: "strlen", library: "c"}] | .tls_accessors = [{function: "hits_address", variable: "hits"}]
    | .constructors = [{function: "a3"}, {function: "a2", priority: 300}, {function: "a1", priority: 100}]
    | .destructors = [{function: "a9", priority: 300}]
    | .exports = [{symbol: "measure", name: "length"}, {symbol: "own"}, {symbol: "hits_address"}, {symbol: "shared"}]
    | .lines = [{function: "measure", file: "a.toy", rows: [{offset: 0, line: 5}]}, {function: "unused", file: "unused.toy", rows: [{offset: 0, line: 9}]}]' >a.json
  object '{b1: "say_b1", b2: "say_b2", b9: "say_b9"}' '.sections += [{name: "data", kind: "data", bytes: "2a000000", align: 4}]
    | .symbols += [{name: "shared", kind: "data", section: "data", size: 4}]
    | .constructors = [{function: "b1", priority: 200}, {function: "b2"}] | .destructors = [{function: "b9", priority: 200}]' >b.json
  link() { "$DOWNHAUL" link -t "darwin-$cpu" "$@"; }
  link a.json -k object -o a.o
  link b.json -k object -o b.o
  link a.json b.json -k static -o libboth.a
  for inputs in 'a.json b.json' 'a.o b.o' 'a.json b.o' 'a.o b.json' libboth.a; do
    for way in link dialect; do
      echo "$inputs by $way" >&2
      rm -f lib.dylib*
      # shellcheck disable=SC2086
      case $way in
        link) exits 0 link $inputs -k shared --keep hits_address -o lib.dylib ;;
        dialect) exits 0 "$LD_DARWIN" -dylib -install_name @rpath/lib.dylib -u _hits_address -dead_strip -interposable $inputs -o lib.dylib ;;
      esac
      same "$(<err.txt)" ''
      exports lib.dylib _length _own _hits_address _shared
      llvm-nm lib.dylib >nm.txt
      llvm-objdump --macho --bind lib.dylib >binds.txt
      lacks nm.txt _unused
      lacks binds.txt _own
      [[ $inputs != a.json* ]] || for file in lib.dylib*; do lacks "$file" unused.toy; done
      debugger lib.dylib 'breakpoint set -f a.toy -l 5'
      has lldb.txt 'where = .*a\.toy:5'
      program main main.o lib.dylib
      prints 'a1 b1 a2 a3 b2 3 7 0 42 a9 b9 ' main
    done
  done
done

echo 'other linkers take the objects, and a list still hides what an object states' >&2
for linker in "$CACHE/apple/bin/arm64-apple-darwin20.0.0-ld" ld64.lld; do
  LD_DARWIN=$linker exits 0 darwin_ld -dylib a.o b.o libsay.dylib -o other.dylib
  lacks other.dylib __neutral
done
dylib lib.dylib a.o b.o -exported_symbol _length
exports lib.dylib _length
