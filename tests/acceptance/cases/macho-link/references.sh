# A reference that cannot hold the address of an import, an absent weak symbol or a thread-local is refused.
source "$ACCEPTANCE/support/macho.bash"
echo '_Thread_local int each;' >each.c
# refuses ASSEMBLY REGEX
refuses() {
  printf '.globl _f\n.weak_reference _absent\n_f: %b\n' "$1" >f.s
  compile -Qunused-arguments f.s each.c
  exits 1 "$DOWNHAUL" link f.o each.o -o lib.dylib -t "darwin-${ARCH/arm64/aarch64}" -k shared -L"$SDK/usr/lib" -lSystem
  has err.txt "f\\.o.*$2"
}
refuses 'b _puts + 8' '_puts is reached through a stub'
refuses 'adrp x0, _each@PAGE' '_each is a thread-local'
refuses '.long _absent - _f' '_absent is at no fixed distance'
target x86_64-13.0
refuses 'jmp _puts + 8' '_puts is reached through a stub'
refuses 'call _absent + 8' '_absent is reached through a stub'
refuses 'movl _each(%rip), %eax' '_each is a thread-local'

echo "a branch into the image's own weak function lands in it" >&2
cat >weak.s <<'END'
.globl _weak, _f
.weak_definition _weak
_weak: ud2
  movl $42, %eax
  ret
_f: jmp _weak + 2
END
compile -Qunused-arguments weak.s
dylib lib.dylib weak.o
prints 42 lib.dylib _f
