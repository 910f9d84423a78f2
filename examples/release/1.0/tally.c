#include "tally.h"

struct tally {
  unsigned char counts[TALLY_SLOTS];
};

/* It is not in the list, so no client sees it. */
struct tally the_tally;

struct tally *tally_open(void) { return &the_tally; }

void tally_add(struct tally *tally, int slot, int amount) { tally->counts[slot] += amount; }

void tally_read(const struct tally *tally, unsigned char *counts) {
  for (int slot = 0; slot < TALLY_SLOTS; slot++) counts[slot] = tally->counts[slot];
}
