# Functions fold only if all that they refer to is the same, and what must stay apart does.
source "$ACCEPTANCE/support/size.bash"
as -o rules.o --noexecstack <<'E'
.macro function name, align=1
.section .text.\name, "ax"
.balign \align
.globl \name
.type \name, @function
\name:
.endm
.macro hidden name, align=1
.hidden \name
function \name, \align
.endm
.irp twin, a, b
hidden ping_\twin; inc %eax; jmp pong_\twin
hidden pong_\twin; dec %eax; jmp ping_\twin
hidden tick_\twin; neg %eax; jmp tock_\twin
function open_\twin; mov $1, %eax; ret
hidden caller_\twin; jmp open_\twin
.section .rodata.str1.1, "aMS", @progbits, 1
.Lsame_\twin: .asciz "same"
.Lown_\twin: .asciz "\twin"
hidden string_\twin; lea .Lsame_\twin(%rip), %rax; ret
hidden text_\twin; lea .Lown_\twin(%rip), %rax; ret
.section named, "ax", @progbits, unique, 0x\twin
named_\twin: mov $2, %eax; ret
.endr
hidden tock_a; not %eax; jmp tick_a
hidden tock_b; not %ecx; jmp tick_b
hidden aligned_a; mov $3, %eax; ret
hidden aligned_b, 256; mov $3, %eax; ret
hidden frame_a; .cfi_startproc; mov $4, %eax; ret; .cfi_endproc
hidden frame_b; .cfi_startproc; .cfi_undefined rip; mov $4, %eax; ret; .cfi_endproc
hidden routine_a; .cfi_startproc; .cfi_personality 0x1b, tock_a; mov $5, %eax; ret; .cfi_endproc
hidden routine_b; .cfi_startproc; .cfi_personality 0x1b, tock_b; mov $5, %eax; ret; .cfi_endproc
E
"$LD_GNU" -shared rules.o --icf=all -o rules.so
same "$(folded rules.so ping pong tick open caller string text named aligned frame routine)" 'ping pong open string aligned'
same "$((0x$(symbol rules.so aligned_a) % 256))" 0
"$LD_GNU" -shared rules.o --icf=all -Bsymbolic -o rules.so
same "$(folded rules.so caller)" caller

handlers_source
for compiler in g++ clang++; do
  $compiler -B"$LD_DIR" -O1 -g -ffunction-sections handlers.cpp -Wl,--icf=all -o handlers
  same "$(./handlers)" '1 1 1 2'
  same "$(folded handlers same type)" same
done
for twin in same_a same_b; do
  gdb -batch -ex "break $twin" -ex run ./handlers >gdb.txt 2>&1
  has gdb.txt '^Breakpoint 1.*, .*same_'
done
(
  source "$ACCEPTANCE/support/pe.bash"
  mingw_gxx -O1 -static -ffunction-sections handlers.cpp -Wl,--icf=all -o handlers.exe
  prints '1 1 1 2' handlers.exe
  same "$(folded handlers.exe same type)" same
)
source "$ACCEPTANCE/support/macho.bash"
cat >inline.cpp <<'E'
#define TWIN(name) extern "C" __attribute__((noinline)) inline int name(int n) { return n * 7 + 1; }
TWIN(inline_a) TWIN(inline_b)
int both(int n) { return inline_a(n) ^ inline_b(n + 1); }
E
for t in $ARCHS; do
  target "$t"
  compile handlers.cpp inline.cpp
  cp "$(cxx_runtime)" .
  program handlers handlers.o libcxxrt.dylib --icf=all
  prints '1 1 1 2' handlers
  same "$(folded handlers same type)" same
  # As ld64 does, the dialect folds unasked what can be hidden.
  dylib inline.dylib inline.o; same "$(folded inline.dylib inline)" inline
  dylib inline.dylib inline.o -no_deduplicate; same "$(folded inline.dylib inline)" ''
done
