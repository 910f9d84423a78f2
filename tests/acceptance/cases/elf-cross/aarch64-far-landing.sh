# A thunk reaches across one huge section in both directions, and lands where branch targets are checked.
source "$ACCEPTANCE/support/cross.bash"
arch=aarch64
assemble_for aarch64-linux-gnu wide -mmark-bti-property <<'E2'
.globl _start, near, far
_start: bti c; mov x0, 40; bl far; mov x8, 93; svc 0
near: add x0, x0, 1; ret
.space 129 << 20
far: add x0, x0, 1; b near
E2
"$LD_GNU" wide.o -o program
readelf -nW program >notes.txt
has notes.txt BTI
exits 42 emulated -cpu max ./program
