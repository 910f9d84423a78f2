# One shared or writable section does not make all that has its stem shared or writable.
source "$ACCEPTANCE/support/pe.bash"
cat >odd.s <<'END'
.section .data$common, "dws"
.globl common
common: .long 1
.section .rdata$patched, "dw"
.globl variable
variable: .long 2
.section .text$patched, "xw"
.globl patched
patched: ret
.section .bss$common, "bws"
.globl zeros
zeros: .zero 4
END
echo '__declspec(dllexport) int own = 3; __declspec(dllexport) const int fixed = 4; __declspec(dllexport) int code(void) { return 5; }' >lib.c
msvc_cc odd.s lib.c
"$LD_MSVC" /dll /noentry lib.obj odd.obj /export:{common,variable,patched,zeros} /out:lib.dll
well_formed lib.dll
python - >access.txt <<'END'
import lief
image = lief.parse('lib.dll')
for entry in image.get_export().entries:
    flags = image.section_from_rva(entry.address).characteristics
    print(entry.name, ''.join(letter for letter, bit in zip('rwxs', (30, 31, 29, 28)) if flags >> bit & 1))
END
same "$(sort access.txt | paste -sd,)" 'code rx,common rws,fixed r,own rw,patched rwx,variable rw,zeros rws'

exits 0 "$LD_MSVC" /dll /noentry lib.obj /section:.shard,RWS /out:lib.dll
has err.txt 'names \.shard, and the image has no such section'
