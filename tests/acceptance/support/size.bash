# Shared by the cases on folding and ordering.

# symbol IMAGE NAME: prints the symbol's address.
symbol() { llvm-nm "$1" | awk -v name="$2" '$3 == name || $3 == "_" name { print $1; n++ } END { exit n != 1 }'; }

# folded IMAGE PAIR...: prints each PAIR for which PAIR_a and PAIR_b have one address.
folded() {
  local image=$1 pair a b found=()
  for pair in "${@:2}"; do
    a=$(symbol "$image" "${pair}_a") && b=$(symbol "$image" "${pair}_b") || found+=("no-$pair")
    [[ $a != "$b" ]] || found+=("$pair")
  done
  echo "${found[*]}"
}

# handlers_source: writes handlers.cpp, whose twins differ in no instruction. It prints "1 1 1 2".
handlers_source() {
  cat >handlers.cpp <<'END'
extern "C" int printf(const char *, ...);
#define F extern "C" __attribute__((noinline)) int
F fail(int n) { if (n) throw n; return n; }
#define CATCHING(name, type) F name(int n) { try { return fail(n); } catch (type) { return 1; } }
CATCHING(same_a, int) CATCHING(same_b, int) CATCHING(type_a, int) CATCHING(type_b, unsigned)
F outer(int (*inner)(int)) { try { return inner(5); } catch (...) { return 2; } }
int main() { printf("%d %d %d %d", outer(same_a), outer(same_b), outer(type_a), outer(type_b)); }
END
}
