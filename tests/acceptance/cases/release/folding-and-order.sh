# --icf and --order shape a library's code.
source "$ACCEPTANCE/support/exports.bash"
cat >lib.c <<'END'
#define TWIN(name, n) __attribute__((noinline, visibility("hidden"))) int name(int x) { return x * n + 1; }
TWIN(part_a, 7) TWIN(part_b, 7) TWIN(part_c, 11) TWIN(part_d, 11)
int (*volatile taken[])(int) = {part_c, part_d};
volatile int one = 1;
int run(void) { return (part_a(one) + part_b(one)) * 10 + (taken[0] == taken[1]); }
END
cc_for elf -O1 -fPIC -ffunction-sections -faddrsig lib.c
# folds EXPECTED COPIES FLAG...: COPIES is the number of places at which the four functions lie.
folds() {
  linux lib.o -k shared -o lib.so "${@:3}"
  same "$(answer elf lib.so run) $(llvm-nm lib.so | awk '/part_/ { print $1 }' | sort -u | wc -l)" "$1 $2"
}
folds 160 4 --icf none
folds 160 3 --icf safe
folds 161 2 --icf all
printf '%s\n' part_d part_b >order.txt
folds 160 4 --icf none --order order.txt
same "$(llvm-nm -n lib.so | grep -o 'part_.' | paste -sd' ')" 'part_d part_b part_a part_c'
