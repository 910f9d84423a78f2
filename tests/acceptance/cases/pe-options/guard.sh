# With /GUARD:CF the load configuration lists the functions whose address is taken; /CETCOMPAT and load flags are stated.
source "$ACCEPTANCE/support/pe.bash"
cat >config.s <<'END'
.section .rdata,"dr"
.globl _load_config_used
.p2align 3
_load_config_used: .long 320; .fill 124
.quad __guard_fids_table, __guard_fids_count
.long __guard_flags; .fill 12
.quad __guard_iat_table, __guard_iat_count, __guard_longjmp_table, __guard_longjmp_count
.fill 128
END
cat >lib.c <<'END'
__declspec(noinline) int called(void) { return 1; }
int taken(void) { return 2; }
int (*pointer)(void) = taken;
__declspec(dllexport) int offered(void) { return called(); }
END
echo '__attribute__((used)) static int idle(void) { return 0; } static int unlisted(void) { return 3; } int (*other)(void) = unlisted;' >old.c
msvc_cc -Xclang -cfguard-no-checks lib.c
msvc_cc config.s old.c
llvm-lib /out:config.lib config.obj
"$LD_MSVC" /dll /noentry /debug:symtab /guard:cf /cetcompat /dependentloadflag:0x800 lib.obj old.obj config.lib
well_formed lib.dll
llvm-readobj --file-headers --coff-load-config --coff-debug-directory lib.dll >dump.txt
has dump.txt GUARD_CF CF_FUNCTION_TABLE_PRESENT 'DependentLoadFlags: 0x800' CET_COMPAT
listed=$(sed -n '/^GuardFidTable/,/^]/s/^  0x//p' dump.txt | tr A-F a-f | paste -sd' ')
same "$listed" "$(llvm-nm -n lib.dll | awk '$3 ~ /^(taken|offered|unlisted)$/ { print $1 }' | paste -sd' ')"

exits 0 "$LD_MSVC" /dll /noentry /guard:cf lib.obj
has err.txt _load_config_used
