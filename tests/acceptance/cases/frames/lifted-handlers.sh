# Lifted from COFF, C++ throws through MinGW's personality, and structured exceptions and funclets keep their data.
source "$ACCEPTANCE/support/pe.bash"
cat >throw.cpp <<'END'
int total;
struct Guard { ~Guard() { total += 2; } };
__attribute__((noinline)) void fail(int n) { Guard guard; if (n) throw n; total = -9; }
int main(int argc, char **) {
  try { fail(39 + argc); } catch (char) { return 1; } catch (int n) { total += n; }
  __builtin_printf("%d\n", total);
}
END
for compiler in x86_64-w64-mingw32-g++ 'clang --target=x86_64-w64-mingw32'; do
  $compiler -O2 -c throw.cpp
  "$DOWNHAUL" lift throw.o -o throw.json
  "$DOWNHAUL" link throw.json -o lifted.o -t windows-x86_64-gnu -k object
  mingw_gxx lifted.o -static -o throw.exe
  prints 42 throw.exe
done
exits 2 "$DOWNHAUL" lift throw.o -o no.json --to linux-x86_64

cat >seh.c <<'END'
int total;
__attribute__((noinline)) void fault(volatile int *p) { __try { ((void (*)(void))p)(); } __finally { total += 2; } }
__attribute__((noinline)) void trap(void) { __builtin_trap(); }
int run(void) { __try { fault((int *)trap); } __except (total += 40, 1) { return total; } return 0; }
END
clang --target=x86_64-pc-windows-msvc -O2 -c seh.c -o seh.o
"$DOWNHAUL" lift seh.o -o seh.json
"$DOWNHAUL" link seh.json -o lifted.o -t windows-x86_64 -k object
printf '%s\n' 'int run(void), printf(const char *, ...); int main(void) { printf("%d\n", run()); }' >main.c
mingw_gcc main.c lifted.o -o seh.exe
prints 42 seh.exe

# Wine's runtime has the personality and the routine that throws. The table of type_info is never called.
sed 's/int main(int argc, char \*\*)/extern "C" int run(int argc)/; s/__builtin_printf(.*/return total;/' throw.cpp >funclets.cpp
echo 'void *table __asm__("??_7type_info@@6B@");' >>funclets.cpp
clang --target=x86_64-pc-windows-msvc -O2 -c funclets.cpp -o funclets.o
"$DOWNHAUL" lift funclets.o -o funclets.json
jq '.imports = [("__CxxFrameHandler3", "_CxxThrowException") | {symbol: ., library: "vcruntime140.dll"}]' funclets.json >imported.json
"$DOWNHAUL" link imported.json -o funclets.dll -t windows-x86_64 -k shared --export run
sed 's/run(void)/run(int)/; s/run()/run(1)/' main.c >caller.c
x86_64-w64-mingw32-gcc caller.c funclets.dll -o funclets.exe
prints 42 funclets.exe
