# Lifted from gcc and clang, realigned stacks, alloca and cold parts keep their unwind tables, and plain frames become prologues.
source "$ACCEPTANCE/support/neutral.bash"
source "$ACCEPTANCE/support/frames.bash"
awkward_source
echo 'int run(void); int main(void) { return run() != 42; }' >main.c
realigned() { llvm-dwarfdump --eh-frame "$1" | sed -n 's/^ *0x\w*: \(CFA=.*DW_OP.*\)/\1/p'; }
for row in 'x86_64 gcc' 'x86_64 clang' 'aarch64 aarch64-linux-gnu-gcc -mbranch-protection=pac-ret+b-key' \
  'aarch64 clang --target=aarch64-linux-gnu -fno-unwind-tables -fno-asynchronous-unwind-tables -g' 'riscv64 clang --target=riscv64-linux-gnu'; do
  echo "compiler $row" >&2
  read -r arch compiler <<<"$row"
  $compiler -O2 -fPIC -c awkward.c
  "$DOWNHAUL" lift awkward.o -o run.json
  # That .debug_frame states no epilogues, so a prologue would say more.
  [[ $row == *-g ]] || same "$(jq '.frames[] | select(.function == "run") | has("prologue")' run.json)" true
  "$DOWNHAUL" link run.json -o librun.so -t "linux-$arch" -k shared
  llvm-dwarfdump --eh-frame librun.so >frames.txt
  first=run
  case $row in
  'x86_64 gcc')
    # gcc's own rule for rbp is stale at the end of `aligned`, so that function's rows are compared, and not stepped through.
    same "$(realigned librun.so)" "$(realigned awkward.o)"
    has frames.txt def_cfa_expression
    has run.json '"split\.cold"'
    first=late
    ;;
  *b-key) has frames.txt '"zRB"' negate_ra_state; continue ;;
  riscv64*) has frames.txt 'CFA=X8: X1=\[CFA-8\]'; continue ;;
  aarch64*) has frames.txt 'CFA=W29'; continue ;;
  esac
  gcc main.c librun.so -Wl,-rpath,"$PWD" -o main
  every_step x86_64 ./main $first >stacks.txt
  has stacks.txt 'leaf<split<late<run' 'rare<split'
done
