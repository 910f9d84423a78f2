# C++ that throws wasm's exceptions runs when it is lifted, with its constructors, COMDAT groups and virtual calls.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/wasm.bash"

throwing_source
# No C++ library for wasm has exceptions here. This one reads the only kind of table that mix() has.
cat >runtime.cpp <<'END'
struct Type { void *kind; const char *name; const Type *base; };
struct Thrown { const Type *type; long long value[4]; };
static Thrown thrown;
static int leb(const unsigned char *&at, bool is_signed = false) {
  return is_signed ? (signed char)(*at++ << 1) >> 1 : *at++;
}
extern "C" {
struct { int index; const unsigned char *table; int selector; } __wasm_lpad_context;
void *_ZTVN10__cxxabiv117__class_type_infoE[3], *_ZTVN10__cxxabiv120__si_class_type_infoE[3];
Type _ZTIi;
void *__cxa_allocate_exception(unsigned long) { return thrown.value; }
void __cxa_throw(void *value, void *type, void *(*)(void *)) { thrown.type = (Type *)type; __builtin_wasm_throw(0, value); }
void *__cxa_begin_catch(void *value) { return value; }
void __cxa_end_catch() {}
void __cxa_free_exception(void *) {}
int _Unwind_CallPersonality(void *) {
  const unsigned char *at = __wasm_lpad_context.table + 2;
  int to_types = leb(at);
  const Type *const *types = (const Type *const *)(at + to_types);
  at++;
  int size = leb(at);
  const unsigned char *action = at + size + at[2 * __wasm_lpad_context.index + 1] - 1;
  for (;;) {
    int selector = leb(action, true), next = leb(action, true);
    bool derives = thrown.type->kind == _ZTVN10__cxxabiv120__si_class_type_infoE + 2;
    if (types[-selector] == thrown.type || (derives && types[-selector] == thrown.type->base))
      return __wasm_lpad_context.selector = selector;
    if (!next) return __wasm_lpad_context.selector = 0;
    action += next - 1;
  }
}
}
namespace std { void terminate() noexcept { __builtin_trap(); } }
END
printf '%s\n' '.tagtype __cpp_exception i32' '.globl __cpp_exception' '.hidden __cpp_exception' __cpp_exception: >tag.s
bare_cc -mexception-handling tag.s
module() { "$DOWNHAUL" link -t freestanding-wasm32 -k module --export mix "$@"; }
for level in 0 2; do
  bare_cc -fwasm-exceptions -O$level -g throw.cpp twin.cpp runtime.cpp
  lift_all throw.o twin.o runtime.o tag.o
  module throw.o twin.o runtime.o tag.o -o native.wasm
  module lifted/{throw,twin,runtime,tag}.json -o lifted.wasm
  module throw.o lifted/{twin,runtime,tag}.json -o mixed.wasm
  in_node <<<"for (const name of ['native', 'lifted', 'mixed']) eq(load(name + '.wasm').mix(), 4321);"
  verified lifted.wasm
  code_lines native.wasm >native.txt
  has native.txt 'pick twin\.cpp:7'
  code_lines lifted.wasm | diff native.txt -
  keeps_variables native.wasm lifted.wasm
done
