# A section that describes a group's function goes when the group loses, even if it lies outside.
source "$ACCEPTANCE/support/gnu.bash"
cat >f.s <<'E'
.section .text.f, "axG", @progbits, f, comdat
.weak f
f: .Lentry: mov $7, %eax; ret
.section __patchable_function_entries, "awo", @progbits, f
.quad .Lentry
E
echo 'int f(void); int main(void) { return f(); }' >main.c
as f.s -o f.o
link main.c f.o f.o -o main
exits 7 ./main
readelf -SW main >sections.txt
has sections.txt '__patchable_function_entries .* 000008 '
