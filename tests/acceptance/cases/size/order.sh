# An order file puts the functions that it lists first and in its order, on ELF, PE and Mach-O; a stale name does no harm.
cat >one.c <<'E'
int ant(void) { return 1; }
int bee(void) { return 2; }
int cat(void) { return 3; }
int first_datum = 1, second_datum = 2;
E
cat >main.c <<'E'
int printf(const char *, ...), ant(void), bee(void), cat(void);
extern int first_datum, second_datum;
int dog(void) { return 4; }
int (*volatile all[])(void) = {ant, bee, cat, dog};
int main(void) {
  for (int i = 0; i < 4; i++) {
    int before = 0;
    for (int j = 0; j < 4; j++) before += (unsigned long long)all[j] < (unsigned long long)all[i];
    printf("%d", before);
  }
  int *volatile datum = &second_datum;
  printf(" %d", datum < &first_datum);
  return 0;
}
E
printf '%s\n' cat removed dog ant second_datum first_datum >order.txt
gcc -fno-toplevel-reorder -ffunction-sections -fdata-sections -c one.c main.c
exits 0 gcc -B"$LD_DIR" main.o one.o -Wl,--symbol-ordering-file=order.txt -o main
has err.txt 'order.txt:2: no object defines removed'
gcc -B"$LD_DIR" main.o one.o -Wl,--symbol-ordering-file=order.txt,--no-warn-symbol-ordering,--fatal-warnings -o main
same "$(./main)" '2301 1'
(
  source "$ACCEPTANCE/support/pe.bash"
  msvc_runtime
  msvc_cc -ffunction-sections -fdata-sections one.c main.c
  "$LD_MSVC" main.obj one.obj crt.lib /subsystem:console /ORDER:@order.txt /IGNORE:4037 /WX /out:main.exe
  prints '2301 1' main.exe
)
source "$ACCEPTANCE/support/macho.bash"
printf '%s\n' '# Hottest first.' x86_64:_bee one.o:_cat _removed _dog arm64:_ant _second_datum _first_datum >order.txt
compile one.c main.c
exits 0 program main main.o one.o -order_file order.txt
has err.txt 'order.txt:4: no object defines _removed'
lacks err.txt _bee
prints '2301 1' main
