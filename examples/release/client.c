#include <stdio.h>
#include <tally.h>

int main(void) {
  unsigned char counts[TALLY_SLOTS];
  struct tally *tally = tally_open();
  tally_add(tally, 0, 7);
  tally_add(tally, 1, 200);
  tally_add(tally, 1, 100);
  tally_read(tally, counts);
  printf("%d %d\n", counts[0], counts[1]);
}
