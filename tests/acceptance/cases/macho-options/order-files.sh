# A line of an order file may be for one architecture, or for one object.
source "$ACCEPTANCE/support/macho.bash"
for name in a b; do
  echo "int ${name}1(void) { return 1; } __attribute__((used)) static int own(void) { return 2; }" >$name.c
done
compile a.c b.c
llvm-ar rcs libb.a b.o
for place in b.o 'libb.a(b.o)'; do
  printf 'x86_64:_a1\narm64:%s:_own\n_b1\n' "$place" >order
  dylib lib.dylib a.o -force_load libb.a -order_file order
  same "$(llvm-nm -nj lib.dylib | xargs)" '_own _b1 _a1 _own'
done
