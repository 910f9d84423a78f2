// What only ELF has: versions, resolvers, warnings, old tables and the constant-time mark.
int old(void) { return 1; }
int new(void) { return 2; }
int mangled(void) __asm__("_ZN5space5thingEi");
int mangled(void) { return 3; }
__asm__(".symver old, thing@V1; .symver new, thing@@V2");

static void *choose(void) { return old; }
int answer(int) __attribute__((ifunc("choose")));
extern char __start_mine[], __load_start_mine[], _end[], __ehdr_start[];
__attribute__((section("mine"), retain)) void *edges[] = {__start_mine, __load_start_mine, _end, __ehdr_start};
__attribute__((section(".ctors"))) void *first = new;
__attribute__((section(".gnu.warning.old"))) const char warning[] = "old is old";
__attribute__((visibility("protected"), aligned(64))) int counter = 1;
__asm__(".set __mach_needs_dit, 1");
