# Boundaries enclose a section, given or made; sections are renamed and aligned; common symbols take their largest size.
source "$ACCEPTANCE/support/macho.bash"
cat >a.c <<'END'
#include <stdio.h>
#define BOUND(name, text) extern char name[] __asm__(text)
BOUND(first, "section$start$__DATA$__list"); BOUND(last, "section$end$__DATA$__list");
BOUND(blob, "section$start$__EXTRA$__blob"); BOUND(blob_end, "section$end$__EXTRA$__blob");
BOUND(none, "section$start$__DATA$__none"); BOUND(none_end, "section$end$__DATA$__none");
BOUND(text, "segment$start$__TEXT"); BOUND(header, "__mh_execute_header");
__attribute__((used, section("__DATA,__list"))) static int one = 1;
int shared[1], after;
int other(void);
int main(void) {
  char *volatile at[] = {first, last, blob, blob_end, none, none_end, text, header};
  after = 5, other();
  printf("%d %d%c %d ", (int)(at[1] - at[0]), (int)(at[3] - at[2]), *at[2], (int)((long)at[0] % 256));
  printf("%d %d %d\n", at[4] == at[5], at[6] == at[7], after);
}
END
cat >b.c <<'END'
__attribute__((used, section("__DATA,__old"))) static int two = 2;
int shared[100];
int real(void) { for (volatile int i = 0; i < 100; i++) shared[i] = -1; return 0; }
END
printf hello >blob
for t in $TARGETS; do
  target $t
  compile -fcommon a.c b.c
  program main a.o b.o -dead_strip -sectcreate __EXTRA __blob blob -rename_section __DATA __old __DATA __list \
    -sectalign __DATA __list 0x100 -alias _real _other
  prints '8 5h 0 1 1 5' main
done
