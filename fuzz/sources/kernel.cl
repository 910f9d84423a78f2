// Imports, exports, built-in variables and pointers that need a cast.
extern constant uchar __mach_timing_mode_required;
int outside(global int *, int);
global int counter = 3;
constant float table[2] = {1, 2};
int answer(global int *p) { return outside(p, counter) + table[*p]; }
kernel void run(global int *p, local long *q) {
  switch (*q) { case 1: p[get_global_id(0)] = answer(p); break; case 1L << 40: *p = __mach_timing_mode_required; }
}
