# On PE /OPT:ICF, and on Mach-O --icf, fold functions that do the same, and leave apart those that use different data.
cat >parts.c <<'E'
#define F __attribute__((noinline)) int
int left = 1, right = 2;
F twin_a(int n) { return n * 3 + left; }
F twin_b(int n) { return n * 3 + left; }
F other_data(int n) { return n * 3 + right; }
F caller_a(int n) { return twin_a(n) + 1; }
F caller_b(int n) { return twin_b(n) + 1; }
F other_callee(int n) { return other_data(n) + 1; }
E
cat >main.c <<'E'
int printf(const char *, ...), caller_a(int), caller_b(int), other_callee(int);
int (*volatile a)(int) = caller_a, (*volatile b)(int) = caller_b;
int main(void) { printf("%d %d %d %d", a(1), b(2), other_callee(1), a == b); return 0; }
E
(
  source "$ACCEPTANCE/support/pe.bash"
  msvc_runtime
  msvc_cc -O1 -ffunction-sections -fdata-sections parts.c main.c
  for variant in 'NOICF 0' 'ICF 1' 'SAFEICF 0'; do
    "$LD_MSVC" main.obj parts.obj crt.lib /subsystem:console /OPT:REF "/OPT:${variant% *}" /out:main.exe
    prints "5 8 6 ${variant#* }" main.exe
  done
  # As in link.exe, folding is the default, but not under /DEBUG.
  "$LD_MSVC" main.obj parts.obj crt.lib /subsystem:console /out:main.exe /FUNCTIONPADMIN
  prints '5 8 6 1' main.exe
  "$LD_MSVC" main.obj parts.obj crt.lib /subsystem:console /out:main.exe /DEBUG:DWARF
  prints '5 8 6 0' main.exe
)
source "$ACCEPTANCE/support/macho.bash"
for t in $ARCHS; do
  target "$t"
  compile -faddrsig parts.c main.c
  for variant in 'none 0' 'all 1' 'safe 0'; do
    program main main.o parts.o "--icf=${variant% *}" -no_exported_symbols
    prints "5 8 6 ${variant#* }" main
  done
  same "$(address main _twin_a)" "$(address main _twin_b)"
done
