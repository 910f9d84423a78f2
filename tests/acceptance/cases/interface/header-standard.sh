# A header that uses the C library's types, and names that C++ has taken, compiles as C11 and as C++, alone and on either
# side of the standard headers.
source "$ACCEPTANCE/support/program.bash"
cat >lib.c <<'E'
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <uchar.h>
#include <wchar.h>
typedef enum { false, true } bool;
typedef struct handle *handle;
typedef struct { int x; } point;
struct handle { pthread_mutex_t lock; struct tm when; jmp_buf out; atomic_int count; va_list more; int class, I; point point, other; };
struct guarded { pthread_rwlock_t lock; };
_Thread_local int per_thread;
int print(FILE *to, const char *restrict format, va_list more) { return 1; }
div_t divide(struct timespec new, wchar_t this, char16_t point, mbstate_t *state) { return div(7, 2); }
bool inspect(handle h, struct stat *s, ssize_t size, idtype_t kind, struct sigaction *action, struct guarded *g) { return true; }
int delete(void) { return 0; }
void by_value(struct sigaction action) {}
void handler(int number, siginfo_t *info, const pthread_rwlock_t *lock, pthread_barrier_t *all) {}
void copied(siginfo_t info) {}
__float128 twice(__float128 x) { return x + x; }
E
iso=(assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal stdalign stdarg stdbool stddef stdint
  stdio stdlib string time uchar wchar wctype)
printf '#include <%s.h>\n' "${iso[@]}" pthread sys/stat sys/types sys/wait unistd >standard.h
printf '#include "%s"\n' made.h >alone.c
printf '#include "%s"\n' standard.h made.h >after.c
printf '#include "%s"\n' made.h standard.h >before.c
cat >client.c <<'E'
#include <stdio.h>
#include "made.h"
int main(void) {
  struct handle h = {0};
  struct timespec now = {0};
  pthread_mutex_lock(&h.lock);
  h.count++;
  siginfo_t info = {0};
  handler(0, &info, 0, 0);
  printf("%d %d %d %d", (int)twice(21), divide(now, 0, 0, 0).quot, (int)inspect(&h, 0, 0, 0, 0, 0), (int)h.count + per_thread);
}
E
for compiler in gcc clang; do
  $compiler -g -fPIC -shared lib.c -o lib.so
  admits lib.so 'delete divide handler inspect per_thread print twice'
  json made.json '.exports[] | select(.name == "by_value") | .reason' unsupported_type
  has made.h 'int print\(FILE \*to, const char \*format, va_list more\);'
  for dialect in {gcc,clang}' -x c -std='{c11,gnu17} {g++,clang++}' -x c++ -std=c++17'; do
    $dialect -Wall -Werror -fsyntax-only alone.c after.c before.c
  done
  for language in 'gcc -x c' 'g++ -x c++'; do
    $language client.c -x none ./lib.so -o client
    same "$(./client)" '42 3 1 1'
  done
done
