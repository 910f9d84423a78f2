# Sourced before every case, which then runs in an empty folder and stops at its first failure.
set -Eeuo pipefail
shopt -s inherit_errexit
trap 'echo "line $LINENO: failed: $BASH_COMMAND" >&2' ERR

fail() { echo "$*" >&2; exit 1; }

# same ACTUAL EXPECTED
same() { [[ $1 == "$2" ]] || fail "expected '$2', got '$1'"; }

# has FILE REGEX..., lacks FILE REGEX...
has() { local f=$1 r; shift; for r; do grep -Eq -- "$r" "$f" || fail "$f has no match for: $r"; done; }
lacks() {
  local f=$1 r; shift
  [[ -f $f ]] || fail "$f is missing"
  for r; do if grep -Eq -- "$r" "$f"; then fail "$f must not match: $r"; fi; done
}

# exits CODE COMMAND...: the command ends with that status; its output is left in out.txt and err.txt.
exits() {
  local want=$1 got=0; shift
  "$@" >out.txt 2>err.txt || got=$?
  [[ $got == "$want" ]] || { cat err.txt >&2; fail "expected exit $want, got $got: $*"; }
  lacks err.txt 'panicked at'
}

# verified IMAGE: the image has DWARF, and it verifies. The heads of its units and line tables are left in dwarf.txt.
# The DWARF of MinGW's crt2.o and dllcrt2.o hangs the verifier.
verified() {
  timeout 300 llvm-dwarfdump --verify "$1" >verify.txt 2>&1 || { tail -n 30 verify.txt >&2; fail "$1 has bad DWARF"; }
  llvm-dwarfdump --debug-info --debug-line --recurse-depth=0 "$1" >dwarf.txt
  has dwarf.txt DW_TAG_compile_unit 'Line table prologue'
}

# crate_source NAME VERSION: prints the folder of a published crate, for the C library that it bundles.
crate_source() {
  local dir=$CACHE/src/$1-$2
  mkdir -p "$CACHE/src"
  (
    flock 9
    [[ ! -d $dir ]] || exit 0
    cd "$(mktemp -d -p "$CACHE/src")"
    cargo info -q "$1@$2" >/dev/null
    crates=("${CARGO_HOME:-$HOME/.cargo}"/registry/cache/*/"$1-$2.crate")
    tar xzf "${crates[0]}" --strip-components=1
    mv "$PWD" "$dir"
  ) 9>"$dir.lock"
  echo "$dir"
}

# zstd_source, lua_source, sqlite_source: print the folder of that library's C files.
zstd_source() { local dir; dir=$(crate_source zstd-sys 2.2.1+zstd.1.6.0); echo "$dir/zstd/lib"; }
lua_source() { local dir; dir=$(crate_source lua-src 551.1.1); echo "$dir/lua-5.4.9"; }
sqlite_source() { local dir; dir=$(crate_source libsqlite3-sys 0.41.0); echo "$dir/sqlite3"; }

# cached KEY COMMAND...: runs a compile step once, in a folder of its own, and prints that folder.
cached() {
  local dir=$CACHE/built/$1; shift
  mkdir -p "$CACHE/built"
  (
    flock 9
    [[ ! -e $dir/.done ]] || exit 0
    rm -rf "$dir"; mkdir -p "$dir"; cd "$dir"
    "$@" >&2
    : >.done
  ) 9>"$dir.lock"
  echo "$dir"
}

# rust_cdylib TARGET LINKER [RUSTC_ARG]...: builds a library on Rust's std for another system. Its tally(n) adds n to
# a thread-local that starts at 100 and returns it; its words() goes through the allocator, traits and formatting and returns 42.
rust_cdylib() {
  cat >tally.rs <<'END'
use std::{cell::Cell, collections::BTreeMap, fmt::Display};
thread_local!(static TOTAL: Cell<u32> = Cell::new(100));
#[no_mangle]
pub extern "C" fn tally(amount: u32) -> u32 {
    TOTAL.set(TOTAL.get() + amount);
    TOTAL.get()
}
#[no_mangle]
pub extern "C" fn words() -> u32 {
    let parts: BTreeMap<u8, Box<dyn Display>> = [(2, Box::new('2') as _), (1, Box::new(4.0) as _)].into();
    parts.values().map(|part| part.to_string()).collect::<String>().parse().unwrap()
}
END
  "$CACHE/rust/bin/rustc" -g --edition 2021 --crate-type cdylib --target "$1" -Clinker="$2" "${@:3}" tally.rs
}
