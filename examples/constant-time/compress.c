// ML-KEM's compression of a secret coefficient to four bits. Optimised for size, the division stays one: KyberSlash.
#include <stdint.h>

__asm__(".set __mach_needs_dit, 1");

uint32_t compress(uint16_t coefficient) {
  uint32_t scaled = (coefficient << 4) + 1664;
#ifdef MENDED
  // 1290168 is 2^32 / 3329, rounded up. The result is the same for every coefficient below 3329.
  return (uint64_t)scaled * 1290168 >> 32 & 15;
#else
  return scaled / 3329 & 15;
#endif
}
