# Code with DTrace probes links: a probe's call does nothing, and its is-enabled test gives 0.
source "$ACCEPTANCE/support/macho.bash"
cat >main.c <<'E'
void fire(int) __asm__("___dtrace_probe$shop$sale$v1$696e74");
int is_on(void) __asm__("___dtrace_isenabled$shop$sale$v1");
int main(void) {
  __asm__(".reference ___dtrace_typedefs$shop$v2");
  __asm__(".reference ___dtrace_stability$shop$v1$1_1_0_1_1_0_1_1_0_1_1_0_1_1_0");
  fire(3);
  return is_on() ? 1 : 42;
}
E
for t in $ARCHS; do
  target $t
  compile -O0 main.c
  program main main.o 2>warnings.txt
  has warnings.txt "DTrace will not see"
  program main main.o -no_dtrace_dof -fatal_warnings -dead_strip
  exits 42 macho-run main
done
