# The copy of a COMDAT or of a weak variable that is kept has the strictest alignment of all, and an empty section has its own.
source "$ACCEPTANCE/support/pe.bash"
echo 'char odd = 1; __declspec(selectany) char shared = 1; __attribute__((aligned(1))) char weak = 1;' >first.c
echo '__declspec(selectany) __attribute__((aligned(256))) char shared = 2; __attribute__((weak, aligned(128))) char weak = 2;' >second.c
printf '%s\n' '.section .data$mark, "dw"' '.p2align 9' '.globl mark' mark: '.section .arena, "bw"' '.p2align 12' '.globl arena' arena: >empty.s
echo 'char before = 1;' >before.c
msvc_cc -fdata-sections before.c first.c second.c empty.s
"$LD_MSVC" /dll /noentry /opt:noref before.obj first.obj second.obj empty.obj /export:{shared,weak,mark,arena} /out:lib.dll
for pair in shared:256 weak:128 mark:512 arena:4096; do
  same "${pair%:*} $(($(export_address lib.dll "${pair%:*}") % ${pair#*:}))" "${pair%:*} 0"
done
