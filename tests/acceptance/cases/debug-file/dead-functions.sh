# With a bundle, a compiler's unused functions are dropped one by one, and the rest keep their lines and variables.
source "$ACCEPTANCE/support/debug-file.bash"
cat >lib.c <<'END'
int total;
int before(int n) { return total += n * n; }
static inline int step(int n) { return total ^= 3 * n; }
int first(int count) {
  int sum = 0;
  for (int i = 0; i < count; i++) sum += step(i);
  return sum;
}
int between(int n) { return first(n) - before(n); }
int run(void) {
  return first(total + 3) + 34;
}
END
for flags in '-gdwarf-4 -O0' '-gdwarf-4 -O1' '-gdwarf-5 -O0' '-gdwarf-5 -O1'; do
  read -ra flags <<<"$flags"
  cc_for macho "${flags[@]}" -fvisibility=hidden lib.c
  mkdir -p plain
  library_for macho plain/lib.dylib lib.o --export first --export run --strip debug
  library_for macho lib.dylib lib.o --export first --export run --debug-file lib.dylib.dSYM
  same "$(llvm-nm lib.dylib)" "$(llvm-nm plain/lib.dylib)"
  lacks lib.dylib _before _between
  same "$(answer macho lib.dylib run)" 42
  timeout 60 llvm-dwarfdump --verify --quiet lib.dylib.dSYM
  ask_lldb lib.dylib 'target symbols add lib.dylib.dSYM/Contents/Resources/DWARF/lib.dylib' \
    'breakpoint set -n between' 'breakpoint set -n run' 'breakpoint set -f lib.c -l 3' 'image lookup -v -n first'
  has lldb.txt 'Breakpoint 1: no locations' 'Breakpoint 2: .*(`run|locations)' 'Breakpoint 3: .*(`step|locations)' \
    'name = "count", type = "int"' 'first at lib\.c:[4-6]'
done
