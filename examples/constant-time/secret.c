// A comparison whose time does not depend on its data, and the start-up code that goes with it.
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

__asm__(".set __mach_needs_dit, 1");

// The linker defines these, for this library alone.
extern const unsigned char __mach_dit_required __attribute__((visibility("hidden")));
extern const unsigned char __mach_timing_mode_required __attribute__((visibility("hidden")));

// The register's number, since an assembler for Armv8.0 does not know its name.
#define DIT "s3_3_c4_c2_5"
#define DIT_ON (1ul << 24)

static bool uses_dit;

// Some emulators leave DIT out of the kernel's list of features, so this asks the processor.
static bool has_dit(void) {
  unsigned long features = 0;
  if (getauxval(AT_HWCAP) & HWCAP_CPUID) __asm__ volatile("mrs %0, id_aa64pfr0_el1" : "=r"(features));
  return features >> 48 & 15;
}

__attribute__((constructor)) static void start(void) {
  bool is_offered = has_dit();
  uses_dit = __mach_dit_required && is_offered;
  if (__mach_timing_mode_required && !is_offered) {
    fputs("this processor has no data-independent timing\n", stderr);
    exit(70);
  }
}

// `was_on` tells whether the mode was on during the comparison.
bool secret_equal(const unsigned char *a, const unsigned char *b, size_t size, bool *was_on) {
  // The mode belongs to a thread, and a library does not see threads start. So each call turns it on.
  unsigned long before = 0, during = 0;
  if (uses_dit) __asm__ volatile("mrs %0, " DIT "; msr " DIT ", %1" : "=&r"(before) : "r"(DIT_ON) : "memory");
  unsigned difference = 0;
  for (size_t i = 0; i < size; i++) {
    difference |= a[i] ^ b[i];
    __asm__ volatile("" : "+r"(difference)); // Keeps the compiler from leaving early.
  }
  if (uses_dit) __asm__ volatile("mrs %0, " DIT "; msr " DIT ", %1" : "=&r"(during) : "r"(before) : "memory");
  *was_on = during & DIT_ON;
  return difference == 0;
}
