# --icf and --order of `downhaul link` serve each format, and a carrier holds the order file.
source "$ACCEPTANCE/support/wasm.bash"
cat >parts.c <<'E'
#define F __attribute__((noinline, visibility("hidden"))) int
volatile int bias = 1;
F twin_a(int n) { return n * 3 + bias; }
F twin_b(int n) { return n * 3 + bias; }
F taken_a(int n) { return n + 77; }
F taken_b(int n) { return n + 77; }
F last(int n) { return n - bias; }
int (*volatile a)(int) = taken_a, (*volatile b)(int) = taken_b;
__attribute__((visibility("default"))) int run(void) { return twin_a(1) + twin_b(2) + last(2) + 100 * (a == b); }
E
printf '\xef\xbb\xbf# Hot.\r\nlast\r\n\r\ntwin_b\r\n' >order.txt
place() { awk -v name="$1" '$3 == name || $3 == "_" name { print $1 }' map.txt; }
link() { "$DOWNHAUL" link parts.o -t "$target" -k "$kind" --export run -o out --map map.txt "$@"; }
while read -r target triple kind; do
  clang --target="$triple" -O1 -faddrsig -ffunction-sections -fvisibility=hidden -fno-stack-protector -c parts.c
  link --icf safe --order order.txt --carrier carrier.json
  same "$(place twin_a)" "$(place twin_b)"
  [[ $(place taken_a) != "$(place taken_b)" && $(place last) < $(place twin_a) && $(place twin_a) < $(place taken_a) ]]
  mv order.txt moved.txt; "$DOWNHAUL" verify carrier.json; mv moved.txt order.txt
  [[ $kind != module ]] || in_node <<<'eq(load("out").run(), 12)'
  link --icf all
  same "$(place taken_a)" "$(place taken_b)"
  [[ $kind != module ]] || in_node <<<'eq(load("out").run(), 112)'
done <<'E'
linux-aarch64 aarch64-linux-gnu shared
windows-aarch64 aarch64-windows-msvc shared
darwin-x86_64 x86_64-apple-macos13 shared
freestanding-wasm32 wasm32 module
E

target=freestanding-wasm32 kind=module
for line in 'twin_a twin_b' 'twin\0_a' '\xff'; do
  printf 'last\n%b\n' "$line" >bad.txt
  exits 1 link --order bad.txt
  has err.txt 'bad.txt:2: '
done
exits 0 "$DOWNHAUL" link parts.o -t freestanding-wasm32 -k static -o out.a --icf all --order order.txt
has err.txt '--icf has no effect' '--order has no effect'
