/* This breaks old clients: tally_read now overruns their arrays, though no prototype has changed. */
enum { TALLY_SLOTS = 8 };
struct tally;

struct tally *tally_open(void);
void tally_add(struct tally *tally, int slot, int amount);
/* Writes TALLY_SLOTS counts. */
void tally_read(const struct tally *tally, unsigned char *counts);
int tally_overflows(const struct tally *tally);
