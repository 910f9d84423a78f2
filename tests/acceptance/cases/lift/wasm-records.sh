# A lifted wasm object links to the same code, data, imports, exports and custom sections as the object itself.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/wasm.bash"

cat >a.c <<'END'
#define HIDDEN __attribute__((visibility("hidden")))
HIDDEN int far = 100;
HIDDEN _Thread_local int pad = 1, mine = 20, zero;
HIDDEN int twice(int x) { return 2 * x; }
HIDDEN int again(int) __attribute__((alias("twice")));
HIDDEN const char *word(void) { return "shared"; }
__attribute__((section("roster"), used)) static int first = 40, second = 2;
__attribute__((annotate("marked"), used)) static void unreferenced(void) {}
END
cat >b.c <<'END'
extern int far, __start_roster[], __stop_roster[], again(int);
extern _Thread_local int mine;
__attribute__((weak)) extern int absent, missing(void);
__attribute__((import_module("host"), import_name("the seed"))) int seed(void);
const char *word(void);
static int near;
#ifdef __PIC__ // There clang has no globals or tables of the source's own.
static int in_global;
#define HANDLES 0
#else
static int __attribute__((address_space(1))) in_global;
static __externref_t handles[0];
#define HANDLES __builtin_wasm_table_size(handles)
#endif
static int negate(int x) { return -x; }
__attribute__((constructor(200))) static void later(void) { near *= 3; }
__attribute__((constructor(101))) static void sooner(void) { near = seed(); }
__attribute__((export_name("far"), visibility("hidden"))) int run(void) {
  int (*volatile f)(int) = again, (*volatile g)(int) = negate, sum = word() == "shared";
  for (int *p = __start_roster; p < __stop_roster; p++) sum += *p;
  return sum + f(far) + g(near) + mine++ + in_global++ + (&absent != 0) + (missing != 0) + HANDLES;
}
END
cat >c.s <<'END'
.section .custom_section.index,"",@
  .int32 far + 4
  .int32 .Lnote + 1
.section .custom_section.notes,"",@
  .int8 1
.Lnote: .int16 2
.section .data.distance,"R",@
distance: .int32 far - distance
  .size distance, 4
END
link() { "$DOWNHAUL" link -t freestanding-wasm32 "$@"; }
for way in '' '-fPIC --target=wasm32-unknown-emscripten -matomics -mbulk-memory'; do
  read -ra flags <<<"$way"
  bare_cc -O1 -w "${flags[@]}" a.c b.c c.s
  lift_all a.o b.o c.o
  link a.o b.o c.o -k module -o native.wasm
  link lifted/*.json -k module -o lifted.wasm
  for name in a b c; do link lifted/$name.json -k object -o lifted/$name.o; done
  wasm-ld --no-entry lifted/*.o -o other.wasm
  in_node <<'END'
const custom = (file, name) => Buffer.from(WebAssembly.Module.customSections(compile(file), name)[0]);
for (const file of ['native.wasm', 'lifted.wasm', 'other.wasm']) {
  const m = load(file, {host: {'the seed': () => 1}});
  eq([m.far(), m.far()], [260, 262]);
  eq([exported(file), imports(file)], [['far', 'memory'], ['host.the seed']]);
  eq([i32(m.memory, custom(file, 'index').readInt32LE(0) - 4), custom(file, 'index').readInt32LE(4)], [100, 2]);
  eq(custom(file, 'llvm.func_attr.annotate.marked').length, 4);
}
for (const name of ['target_features', 'producers', 'index', 'llvm.func_attr.annotate.marked'])
  eq(custom('lifted.wasm', name), custom('native.wasm', name));
eq(...['native.wasm', 'lifted.wasm'].map(file => Buffer.from(load(file, {host: {'the seed': () => 1}}).memory.buffer)));
END
done

exits 1 "$DOWNHAUL" lift native.wasm -o no.json
has err.txt 'native\.wasm' 'linked module'
head -c 200 b.o >short.o
exits 1 "$DOWNHAUL" lift short.o -o no.json
has err.txt 'short\.o.*damaged'
clang --target=wasm64 -c a.c -o wide.o
exits 2 "$DOWNHAUL" lift wide.o -o no.json
has err.txt 'wide\.o.*wasm64'
[[ ! -e no.json ]]

bare_cc -O1 -g -w b.c
python - "$DOWNHAUL" <<'END'
import random, subprocess, sys
chance, statuses = random.Random(1), set()
for _ in range(200):
    data = bytearray(open(chance.choice(['a.o', 'b.o', 'b.o', 'c.o']), 'rb').read())
    data[chance.randrange(8, len(data))] = chance.randrange(chance.choice([8, 256]))
    open('damaged.o', 'wb').write(data)
    done = subprocess.run([sys.argv[1], 'lift', 'damaged.o', '-o', 'damaged.json'], capture_output=True, text=True)
    assert done.returncode == 0 or (done.returncode in (1, 2) and 'error: damaged.o' in done.stderr), done.stderr
    statuses.add(done.returncode)
assert statuses >= {0, 1}
END
