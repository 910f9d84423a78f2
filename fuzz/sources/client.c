// Uses what the seeds define.
extern int answer(int), counter;
int *where = &counter;
void _start(void) { counter = answer(counter); }
