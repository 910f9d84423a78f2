#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

bool secret_equal(const void *a, const void *b, size_t size, bool *was_on);

static void *check(void *guess) {
  bool was_on, is_right = secret_equal(guess, "sesame", 6, &was_on);
  printf("%s is %s, with DIT %s\n", (char *)guess, is_right ? "right" : "wrong", was_on ? "on" : "off");
  return NULL;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, check, "barley");
  pthread_join(thread, NULL);
  check("sesame");
}
