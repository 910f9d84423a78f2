# What Microsoft's and MinGW's headers and static parts supply works when imported, and a DLL's exit handlers end with it.
source "$ACCEPTANCE/support/startup.bash"
source "$ACCEPTANCE/support/pe.bash"
cat >main.c <<'END'
#include <stdarg.h>
#include <stddef.h>
int printf(const char *, ...), fprintf(void *, const char *, ...), sprintf(char *, const char *, ...), scanf(const char *, ...);
int snprintf(char *, size_t, const char *, ...), _snprintf(char *, size_t, const char *, ...), vprintf(const char *, va_list);
int sscanf(const char *, const char *, ...), swprintf(wchar_t *, size_t, const wchar_t *, ...), fileno(void *);
int _snprintf_s(char *, size_t, size_t, const char *, ...), stat(const char *, void *);
int setjmp(void *) __attribute__((returns_twice));
void longjmp(void *, int);
long long time(void *), strtoll(const char *, char **, int);
float fabsf(float), ldexpf(float, int), frexpf(float, int *);
char *strdup(const char *);
extern void *stdin, *stdout, *stderr;
static void say(const char *format, ...) { va_list list; va_start(list, format); vprintf(format, list); va_end(list); }
int main(void) {
  char text[32];
  int one, two, power, status[16];
  _Alignas(16) char place[256];
  printf("%d %s %.1f %d %d %.1f|", 1, "two", 3.0, 4, 5, 6.5);
  fprintf(stdout, "%d%d%d|", fileno(stdin), fileno(stdout), fileno(stderr));
  say("%d %s|", sprintf(text, "%s-%d", "a", 10), text);
  say("%d", sscanf("7 8", "%d %d", &one, &two) + scanf("%s", text)), say(" %d %d %s|", one, two, strdup(text));
  say("%d|", _snprintf(text, 2, "%d", 1234));
  say("%.1f %.1f %.2f", fabsf(-1.5), ldexpf(1.5, 2), frexpf(6, &power)), say(" %d|", power);
  stat("seven", status), say("%d %d %d|", status[5], time(0) > 1e9, (int)(strtoll("8589934592", 0, 10) >> 32));
  if (!setjmp(place)) longjmp(place, 1);
#if UCRT
  wchar_t wide[8];
  say("%d %s ", snprintf(text, 3, "%d", 1234), text), swprintf(wide, 8, L"%s%d", L"w", 1), say("%ls ", wide);
  _snprintf_s(text, 32, -1, "%d %d", 5, 6), say("%s", text);
#endif
}
END
names=(printf fprintf sprintf scanf snprintf _snprintf vprintf sscanf swprintf fileno _snprintf_s stat setjmp longjmp time strtoll
  fabsf ldexpf frexpf strdup data:stdin data:stdout data:stderr)
imports x86_64 "${names[@]}"
printf 1234567 >seven
echo word >input.txt
common='1 two 3.0 4 5 6.5|012|4 a-10|3 7 8 word|-1|1.5 6.0 0.75 3|7 1 2|'
msvc_cc main.c
quietly main.obj imports.json -t windows-x86_64-gnu -k bin -o main.exe
prints "$common" main.exe <input.txt
msvc_cc -DUCRT main.c
quietly main.obj imports.json -t windows-x86_64 -k bin -o main.exe
prints "${common}4 12 w1 5 6" main.exe <input.txt
# Wine's UCRT exports more than Microsoft's does.
imported main.exe >imported.txt
lacks imported.txt ':(v?[fs]?printf|s?scanf|stat|time|fabsf|strdup|setjmp)$'

cat >library.c <<'END'
int puts(const char *), fflush(void *), atexit(void (*)(void));
static void one(void) { puts("one"); }
static void two(void) { puts("two"); }
__attribute__((destructor)) static void last(void) { puts("last"), fflush(0); }
int run(void) { return atexit(two) || atexit(one); }
END
cat >host.c <<'END'
#include "check.h"
int main(void) { HMODULE library = LoadLibraryA("library.dll"); CHECK(!CALL(library, "run") && FreeLibrary(library)); return ok(); }
END
x86_64-w64-mingw32-gcc host.c -o host.exe
msvc_cc library.c
imports x86_64 puts fflush atexit
for env in msvc gnu; do
  quietly library.obj imports.json -t windows-x86_64 --env $env -k shared --export run -o library.dll
  prints $'one\ntwo\nlast\nok' host.exe
done
