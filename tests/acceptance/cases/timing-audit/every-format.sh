# On every target the search goes through switches, tail calls, folded callees and kept copies, and no further.
source "$ACCEPTANCE/support/timing.bash"
cat >secret.cc <<'END'
__attribute__((noinline)) inline int shared(int a, int b) { return a % b; }
extern "C" int helper(int, int), twin(int, int);
extern "C" int run(int which, int a, int b, int (*then)(int)) {
  switch (which) {
    case 0: return helper(a, b);
    case 1: return twin(b, a) + 1;
    case 2: return shared(a, b) + 2;
    case 3: return then(a);
    case 4: return a * b;
    case 5: return a ^ b;
    case 6: return (unsigned)a / b;
  }
  return 0;
}
END
cat >plain.cc <<'END'
__attribute__((noinline)) inline int shared(int a, int b) { return a % b; }
extern "C" {
__attribute__((noinline)) int deep(int a, int b) { return a / b; }
int helper(int a, int b) { return deep(a, b); }
int twin(int a, int b) { return deep(a, b); }
int other(int a, int b) { return shared(a, b) / b; }
}
END
for row in {x86_64,aarch64,riscv64}-linux-gnu:linux {x86_64,aarch64}-pc-windows-msvc:windows {x86_64,aarch64}-apple-macos13:darwin \
  wasm32-unknown:freestanding; do
  kind=shared
  [[ $row != wasm32* ]] || kind=module
  for level in -O0 -O2; do
    echo "$row $level" >&2
    clang --target="${row%:*}" $level -g -fvisibility=hidden -fno-exceptions -fno-stack-protector -ffunction-sections -c secret.cc plain.cc
    link=("$DOWNHAUL" link plain.o secret.o -t "${row#*:}-${row%%-*}" -k "$kind" --export run --export other
      --needs-dit secret.o --icf all --strip all --name lib.dll -o out)
    "${link[@]}"
    mv out plain
    exits 0 "${link[@]}" --timing-report report.json
    lacks err.txt .
    hazards '"\(.kind) \(.function | sub(".*shared.*"; "shared")) \(.target) \(.line) \(.via | join(">") | sub("twin"; "helper"))"' \
      'indirect run null 8 ,instruction deep null 3 run>helper>deep,instruction run null 11 ,instruction shared null 1 ,unmarked run helper 5 ,unmarked run twin 6 '
    cmp plain out
  done
done
