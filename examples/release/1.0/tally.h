enum { TALLY_SLOTS = 4 };
struct tally;

struct tally *tally_open(void);
void tally_add(struct tally *tally, int slot, int amount);
/* Writes TALLY_SLOTS counts. */
void tally_read(const struct tally *tally, unsigned char *counts);
