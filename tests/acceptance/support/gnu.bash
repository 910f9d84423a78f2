# Shared by the cases for GNU ld's options.

# link ARG...: gcc, linking with the linker under test.
link() { gcc -B"$LD_DIR" "$@"; }

# runs EXPECTED COMMAND...: the command ends with status 0 and prints just that.
runs() { exits 0 "${@:2}"; same "$(<out.txt)" "$1"; }

# exports_of ELF: prints the names that the file defines for the loader, sorted, on one line.
exports_of() { nm -D --defined-only "$1" | awk '{ print $3 }' | sort | paste -sd' '; }

# rejects STATUS ARG...: the link ends with that status and makes no file; its messages are left in err.txt.
rejects() {
  exits "$1" "$LD_GNU" "${@:2}" -o rejected
  [[ ! -e rejected ]] || fail 'a failed link left an output'
}
