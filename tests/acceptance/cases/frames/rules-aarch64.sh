# On AArch64, rules become fragments and epilogue scopes for Windows, and CFI for Linux, that unwind from every instruction.
source "$ACCEPTANCE/support/neutral.bash"
source "$ACCEPTANCE/support/frames.bash"
ruled aarch64 <<'END_OF_CODE'
run:
  mov w0, 38; cbz w0, 5f
  stp x29, x30, [sp, -16]!
  #: cfa sp 16, saved x29 -16, saved x30 -8
  mov x29, sp
  #: cfa x29 16
  sub sp, sp, 1024; stp x19, x21, [sp]; str d8, [sp, 1016]
  #: saved x19 -1040, saved x21 -1032, saved d8 -24
  mov x19, 64; mov x21, 0; fmov d8, x19; sub sp, sp, x19; bl early; b cold
3:sub sp, x29, 1024; ldr d8, [sp, 1016]; ldp x19, x21, [sp]
  #: remember, restored x19, restored x21, restored d8
  mov sp, x29; ldp x29, x30, [sp], 16
  #: cfa sp 0, restored x29, restored x30
5:add w0, w0, 1; ret
4:
  #: recall
  add w0, w0, 1; b 3b
cold:
  #: cfa x29 16, saved x29 -16, saved x30 -8, saved x19 -1040, saved x21 -1032, saved d8 -24
  add w0, w0, 1; b 4b
early:
  stp x19, x20, [sp, -32]!
  #: cfa sp 32, saved x19 -32, saved x20 -24
  mov x19, 1; str x22, [sp, 16]
  #: saved x22 -16
  mov x22, 0; cbnz x19, 1f; ldr x22, [sp, 16]; ldp x19, x20, [sp], 32
  #: remember, cfa sp 0
  ret
1:
  #: recall
  add w0, w0, w19; ldr x22, [sp, 16]
  #: restored x22
  nop; ldp x19, x20, [sp], 32
  #: cfa sp 0
  ret
END_OF_CODE
"$DOWNHAUL" link run.json -o run.dll -t windows-aarch64 -k shared
same "$(arm64_stepper run.dll run)" '42 in 34 instructions'
has unwind.txt 'end_c' 'EpilogueScope \{'

"$DOWNHAUL" link run.json -o librun.so -t linux-aarch64 -k shared
echo 'int run(void); int main(void) { return run() != 42; }' >main.c
aarch64-linux-gnu-gcc main.c librun.so -Wl,-rpath,"$PWD" -o main
same "$(every_step aarch64 ./main run)" 'run early<run run cold run'
