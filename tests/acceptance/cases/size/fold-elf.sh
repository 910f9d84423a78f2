# --icf=all folds functions that do the same, and no others; --icf=safe also spares those whose addresses can be compared.
source "$ACCEPTANCE/support/size.bash"
cat >parts.c <<'E'
#define F __attribute__((noinline)) int
int left = 1, right = 2;
F twin_a(int n) { return n * 3 + left; }
F twin_b(int n) { return n * 3 + left; }
F other_data(int n) { return n * 3 + right; }
F caller_a(int n) { return twin_a(n) + 1; }
F caller_b(int n) { return twin_b(n) + 1; }
F other_callee(int n) { return other_data(n) + 1; }
F loop_a(int n) { return n < 2 ? n : loop_a(n - 1) + loop_a(n - 2); }
F loop_b(int n) { return n < 2 ? n : loop_b(n - 1) + loop_b(n - 2); }
F taken_a(int n) { return n + 77; }
F taken_b(int n) { return n + 77; }
int state_a = 5, state_b = 5;
E
cat >main.c <<'E'
int printf(const char *, ...), caller_a(int), caller_b(int), other_callee(int), loop_a(int), loop_b(int), taken_a(int), taken_b(int);
extern int state_a, state_b;
int (*volatile a)(int) = taken_a, (*volatile b)(int) = taken_b;
int main(void) {
  state_a++;
  printf("%d %d %d %d %d %d", caller_a(1), caller_b(2), other_callee(1), loop_a(9) + loop_b(6), *(volatile int *)&state_b, a == b);
}
E
pairs=(twin caller loop taken)
link() { gcc -B"$LD_DIR" main.o parts.o -o main "$@"; }
clang -O1 -fPIE -faddrsig -ffunction-sections -fdata-sections -c parts.c main.c
link; same "$(./main)" '5 8 6 42 5 0'; same "$(folded main "${pairs[@]}")" ''
link -Wl,--icf=all; same "$(./main)" '5 8 6 42 5 1'; same "$(folded main "${pairs[@]}")" 'twin caller loop taken'
link -Wl,--icf=safe; same "$(./main)" '5 8 6 42 5 0'; same "$(folded main "${pairs[@]}")" 'twin caller loop'
link -Wl,--icf=all,--keep-unique=taken_b; same "$(./main)" '5 8 6 42 5 0'
link -Wl,--icf=all,--print-icf-sections,-Map=map.txt >report.txt
has report.txt '^selected section parts.o:\(.text.twin_a\)' '^  removing identical section parts.o:\(.text.twin_b\)'
same "$(awk '$3 == "twin_b" { print $1 }' map.txt)" "$(symbol main twin_a)"
exits 0 link -Wl,--icf=all,--keep-unique=absent; has err.txt 'no object defines absent'
exits 1 link -Wl,--icf=some; has err.txt 'none, safe or all'

# Another module may compare what is exported, and gcc does not say whose addresses it takes.
link -Wl,--icf=safe -rdynamic; same "$(folded main "${pairs[@]}")" ''
gcc -O1 -ffunction-sections -fdata-sections -c parts.c main.c
link -Wl,--icf=safe; same "$(./main)" '5 8 6 42 5 0'
link -Wl,--icf=all; same "$(./main)" '5 8 6 42 5 1'; same "$(folded main "${pairs[@]}")" 'twin caller loop taken'
