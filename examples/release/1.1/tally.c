#include "tally.h"

/* The struct is private, so it may grow. */
struct tally {
  int overflows;
  unsigned char counts[TALLY_SLOTS];
};

struct tally the_tally;

struct tally *tally_open(void) { return &the_tally; }

/* In 1.0 a count wrapped around. On ELF, the clients of that release keep this function. */
void tally_add_wrapping(struct tally *tally, int slot, int amount) { tally->counts[slot] += amount; }

void tally_add(struct tally *tally, int slot, int amount) {
  int sum = tally->counts[slot] + amount;
  tally->overflows += sum > 255;
  tally->counts[slot] = sum > 255 ? 255 : sum;
}

void tally_read(const struct tally *tally, unsigned char *counts) {
  for (int slot = 0; slot < TALLY_SLOTS; slot++) counts[slot] = tally->counts[slot];
}

int tally_overflows(const struct tally *tally) { return tally->overflows; }
