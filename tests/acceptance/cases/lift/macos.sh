# Mach-O objects run when they are lifted, with their thread-locals, constructors and exceptions, and are dead-stripped the same.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/macho.bash"
records_source
throwing_source
cat >main.c <<'END'
#include <stdio.h>
int records(void), mix(void), missing(void);
__attribute__((used, section("__DATA,roster"))) static int a = 40, b = 2;
extern int start[] __asm("section$start$__DATA$roster"), end[] __asm("section$end$__DATA$roster");
__attribute__((visibility("hidden"))) int unused(void) { return missing(); }
int main(void) { int sum = 0; for (int *p = start; p < end; p++) sum += *p; printf("%d %d %d\n", records(), mix(), sum); }
END
names() { llvm-objdump --macho --exports-trie "$1" | awk '/^0x/ { $1 = ""; print }' | sort; }
for t in $ARCHS; do
  target $t
  runtime=$(cxx_runtime)
  for level in 0 2; do
    compile -O$level -g -w -fcommon -DTHREADS -DHOOKS first.c second.c throw.cpp twin.cpp main.c
    lift_all first.o second.o throw.o twin.o main.o
    program main lifted/*.json "$runtime" -dead_strip
    prints '42 4321 42' main
    dylib native.dylib first.o second.o throw.o twin.o "$runtime"
    dylib lifted.dylib lifted/{first,second,throw,twin}.json "$runtime"
    diff <(names native.dylib) <(names lifted.dylib) >&2
  done
done
