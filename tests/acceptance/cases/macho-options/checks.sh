# The errors and warnings that ld64 gives on request are given, and only then.
source "$ACCEPTANCE/support/macho.bash"
cat >lib.c <<'END'
__attribute__((weak_import)) int puts(const char *);
__attribute__((weak)) int soft;
__attribute__((constructor)) void start(void) { __asm__(".cfi_escape 0"); puts("up"); }
int common;
END
echo 'int common = 1;' >other.c
compile -fcommon lib.c other.c
dylib libother.dylib other.o
link=(darwin_ld -dylib lib.o -L. -lother -lother)
"${link[@]}" -fatal_warnings
while read -r status option message; do
  exits "$status" "${link[@]}" "$option"
  has err.txt "$message"
  lacks err.txt libSystem
done <<'END'
1 -no_weak_imports _puts is a weak import
1 -no_weak_exports lib\.o.*_soft is weak
1 -no_inits lib\.o.*constructor
0 -warn_weak_exports _soft is weak
0 -warn_commons lib\.o.*_common
0 -warn_compact_unwind _start.*FDE
0 -warn_duplicate_libraries -lother is given more than once
0 -warn_unused_dylibs libother\.dylib.*nothing in it is used
0 -lazy-lother -lazy-lother is loaded at launch
END

printf '.data\n_table: .byte 1\n.quad _table\n' >packed.s
compile -Qunused-arguments packed.s
exits 1 darwin_ld -dylib packed.o -unaligned_pointers error
has err.txt 'packed\.o in _table.*not aligned'
dylib lib.dylib packed.o -unaligned_pointers suppress -fatal_warnings

exits 0 "$DOWNHAUL" link other.o -t darwin-aarch64 -k static -o lib.a --rpath /opt --entry start --tls any
has err.txt '--rpath has no effect' '--entry has no effect' '--tls has no effect'
exits 0 "$DOWNHAUL" link lib.a -t darwin-aarch64 -k shared -o lib.dylib
has err.txt 'empty.*lib\.a'
