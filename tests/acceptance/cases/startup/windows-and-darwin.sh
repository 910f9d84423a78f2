# On Windows and macOS too, `main` gets its arguments, thread-locals, constructors, destructors and flushed stdio from no file on disk.
source "$ACCEPTANCE/support/startup.bash"
source "$ACCEPTANCE/support/pe.bash"
cat >main.c <<'END'
int puts(const char *);
static _Thread_local char word[] = "local";
void before(void) { puts(word); word[0] = 'v'; }
void after(void) { puts(word); }
int main(int argc, char **argv) {
  for (int i = 1; argv[i]; i++) puts(argv[i]);
  return 40 + argc;
}
END
# build TRIPLE SYSTEM ARCH FLAG...
build() {
  plain_cc "$1" main.c -o main.o
  imports "$3" puts
  jq '.symbols += [{name: ("before", "after"), kind: "function"}]
    | .constructors = [{function: "before"}] | .destructors = [{function: "after"}]' imports.json >hooks.json
  exits 0 "$DOWNHAUL" link main.o hooks.json -t "$2-$3" -k bin "${@:4}"
  same "$(<err.txt)" ''
}
expected='local|two words|"x"|vocal'

for env in msvc gnu; do
  build x86_64-pc-windows-msvc windows x86_64 --env $env -o main.exe
  well_formed main.exe
  under_wine sh -c 'wine main.exe "two words" \"x\"; test $? = 43'
  same "$(paste -sd'|' out.txt)" "$expected"
done
build aarch64-pc-windows-msvc windows aarch64 -o arm.exe
well_formed arm.exe

for arch in x86_64 aarch64; do
  build $arch-apple-macos13.0 darwin $arch -o main
  exits 43 macho-run main 'two words' '"x"'
  same "$(paste -sd'|' out.txt)" "$expected"
done
