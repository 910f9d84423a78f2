# The tables that list functions, SFrame's and Control Flow Guard's, list folded twins once.
source "$ACCEPTANCE/support/size.bash"
source "$ACCEPTANCE/support/pe.bash"
cat >parts.c <<'END'
int twin_a(int n) { return 3 * n; }
int twin_b(int n) { return 3 * n; }
int half_a(int n) { return 5 * n; }
int half_b(int n) { return 5 * n; }
int (*pointers[])(int) = {twin_a, twin_b, half_b};
END
gcc -O1 -fPIC -ffunction-sections -Wa,--gsframe -c parts.c
"$LD_GNU" -shared --icf=all parts.o -o lib.so
same "$(folded lib.so twin half)" 'twin half'
same "$(readelf --sframe lib.so | awk '/func idx/ { print $6 }' | xargs)" \
  "$(printf '0x%x,\n' "0x$(symbol lib.so twin_a)" "0x$(symbol lib.so half_a)" | xargs)"

cat >config.s <<'END'
.section .rdata,"dr"
.globl _load_config_used
.p2align 3
_load_config_used: .long 320; .fill 124
.quad __guard_fids_table, __guard_fids_count
.long __guard_flags; .fill 172
END
msvc_cc -O1 -ffunction-sections -Xclang -cfguard-no-checks parts.c config.s
"$LD_MSVC" /dll /noentry /debug:symtab /guard:cf /opt:icf /include:half_a parts.obj config.obj
same "$(folded parts.dll twin half)" 'twin half'
same "$(llvm-readobj --coff-load-config parts.dll | sed -n '/^GuardFidTable/,/^]/s/^  0x//p' | tr A-F a-f | xargs)" \
  "$(symbol parts.dll twin_a) $(symbol parts.dll half_a)"
