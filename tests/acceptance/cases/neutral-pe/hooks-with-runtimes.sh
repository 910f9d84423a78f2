# Hooks run once and in one order, by every road and dialect, under MinGW's runtime, both of Microsoft's, and none.
source "$ACCEPTANCE/support/pe.bash"
source "$ACCEPTANCE/support/hooks.bash"
loader
# Microsoft's DLL runtime marks the ends of .CRT$XT* as its static one does, and never runs that list.
cat >start.c <<'END'
typedef void (*hook)(void);
#define MARK(name, place) __attribute__((section(place), used)) const hook name[1] = {0}
#define RUN(first, last) for (const volatile hook *at = first; at != last; at++) if (*at) (*at)()
MARK(__xc_a, ".CRT$XCA"); MARK(__xc_z, ".CRT$XCZ"); MARK(__xt_a, ".CRT$XTA"); MARK(__xt_z, ".CRT$XTZ");
static hook registered[16];
static int count;
int atexit(hook function) { registered[count++] = function; return 0; }
int _DllMainCRTStartup(void *dll, int reason, void *reserved) {
  if (reason == 1) RUN(__xc_a, __xc_z);
  if (reason == 0) while (count) registered[--count]();
#ifdef STATIC
  if (reason == 0) RUN(__xt_a, __xt_z);
#endif
  return 1;
}
END
cp start.c static.c
msvc_cc -ffunction-sections start.c
msvc_cc -DSTATIC static.c
cat >native.c <<'END'
int putchar(int);
__attribute__((constructor(300))) static void b(void) { putchar('b'); }
__attribute__((destructor(300))) static void y(void) { putchar('y'); }
END
msvc_cc native.c
x86_64-w64-mingw32-gcc -fno-builtin -c native.c

hooks one 'd e c:500' 'x:500 w v' read
hooks two 'f a:150' 'u z:150'
link() { "$DOWNHAUL" link -t windows-x86_64 "$@"; }
for env in msvc gnu; do
  for name in one two; do link $name.json --env $env -k object -o $name-$env.obj; done
  link one.json two.json --env $env -k static -o $env.lib
done
road=0
for inputs in 'one.json two.json' 'one-msvc.obj two-gnu.obj' 'one-gnu.obj two-msvc.obj' msvc.lib gnu.lib; do
  road=$((road + 1))
  for runtime in start.obj static.obj ''; do
    link $inputs native.obj $runtime -k shared --keep one --keep two -o "own-$road-${runtime%.*}.dll"
    "$LD_MSVC" /dll $inputs native.obj ${runtime:-/noentry} /include:{one,two} "/out:link-$road-${runtime%.*}.dll"
  done
  "$LD_GNU" -m i386pep -shared -u one -u two $inputs native.o -o bare-$road.dll
  mingw_gcc -shared -u one -u two $inputs native.o -o mingw-$road.dll
done
dlls=(*.dll)
prints "$(printf '%s abcdef7-uvwxyz\n' "${dlls[@]}")" loader.exe "${dlls[@]}"

# In a program, and through another linker with its own runtime.
echo 'int putchar(int); int main(void) { return putchar(45) < 0; }' >main.c
mingw_gcc -fno-builtin main.c one.json two-msvc.obj native.o -o main.exe
prints abcdef-uvwxyz main.exe
x86_64-w64-mingw32-gcc -fno-builtin main.c one-gnu.obj native.o -o other.exe
prints bcde-vwxy other.exe
