# Late prologues, scheduled epilogues, pushed arguments, alloca and a split function unwind from every instruction, in gdb and under Wine.
source "$ACCEPTANCE/support/pe.bash"
source "$ACCEPTANCE/support/neutral.bash"
source "$ACCEPTANCE/support/frames.bash"
ruled x86_64 <<'END_OF_CODE'
run:
  xor %eax, %eax; jz 1f; ret
1:jmp 2f; .fill 300, 1, 0x90
2:push %rbx
  #: cfa sp 16, saved rbx -16
  mov $40, %ebx; push %rbx
  #: cfa sp 24
  call sized; jmp cold
3:add $8, %rsp
  #: remember, cfa sp 16
  mov %ebx, %eax; pop %rbx
  #: cfa sp 8
  nop; ret
4:
  #: recall
  inc %ebx; jmp 3b
cold:
  #: cfa sp 24, saved rbx -16
  inc %ebx; jmp 4b
sized:
  push %rbp
  #: cfa sp 16, saved rbp -16
  mov %rsp, %rbp
  #: cfa rbp 16
  push %r12
  #: saved r12 -24
  xor %r12d, %r12d; and $-64, %rsp; sub %rbx, %rsp; mov -8(%rbp), %r12
  #: restored r12
  leave
  #: cfa sp 8
  ret
END_OF_CODE
"$DOWNHAUL" link run.json -o librun.so -t linux-x86_64 -k shared
echo 'int run(void); int main(void) { return run() != 42; }' >main.c
gcc main.c librun.so -Wl,-rpath,"$PWD" -o main
same "$(every_step x86_64 ./main run)" 'run sized<run run cold run'

"$DOWNHAUL" link run.json -o run.dll -t windows-x86_64 -k shared
well_formed run.dll
llvm-readobj --unwind run.dll >unwind.txt
has unwind.txt 'ChainInfo' 'Version: 2'
wine_stepper
prints '42 in 26 steps' stepper.exe run.dll run

# `cold` and `sized` have the usual shapes, and so compact words.
"$DOWNHAUL" link run.json -o run.o -t darwin-x86_64 -k object
llvm-objdump --unwind-info run.o >words.txt
has words.txt 'encoding: +0x02030400' 'encoding: +0x01010002'
