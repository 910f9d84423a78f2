# In each kind of debug file, a breakpoint on either of two folded functions leads to the one copy.
source "$ACCEPTANCE/support/debug-file.bash"
for name in left right; do printf 'int %s(int n) {\n  return n * 7 + 1;\n}\n' $name >$name.c; done
echo 'int left(int), right(int); int run(void) { return left(2) + right(3); }' >run.c
for kind in "${DWARF_KINDS[@]}"; do
  read -r format flag library debug <<<"$kind"
  echo "kind $kind" >&2
  cc_for "$format" -O1 -g "$flag" -ffunction-sections -fvisibility=hidden left.c right.c run.c
  library_for "$format" "$library" left.o right.o run.o --export run --icf all --debug-file "$debug"
  same "$(answer "$format" "$library" run)" 37
  commands=('breakpoint set -f left.c -l 2' 'breakpoint set -f right.c -l 2')
  [[ $format != macho ]] || commands=("target symbols add $debug/Contents/Resources/DWARF/$library" "${commands[@]}")
  ask_lldb "$library" "${commands[@]}"
  same "$(sed -n 's/^Breakpoint .*address = //p' lldb.txt | uniq -c | awk '{ print $1 }')" 2
done
