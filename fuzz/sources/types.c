// One of each kind of type that a header declares.
#include "constants.h"
typedef unsigned long size;
enum colour { RED = -1, GREEN = 1 << 20 };
struct node {
  struct node *next;
  const volatile char name[3][4];
  unsigned low : 3, high : 9;
  union { float real; size whole; };
  _Alignas(16) enum colour colour;
  int (*visit)(struct node *restrict, ...);
  short rest[];
};
struct __attribute__((packed)) tight { char first; long long second; };
typedef float lanes __attribute__((vector_size(16)));
struct hidden;

struct tight counter;
_Atomic int flag;
static inline int twice(int n) { return n * 2; }
int answer(struct node *node, struct hidden *hidden, _Bool on) { return twice(node->low + on + !hidden); }
int same(struct node *, struct hidden *, _Bool);
double part(double _Complex *number, lanes *all) { return __real__ *number + (*all)[0]; }
