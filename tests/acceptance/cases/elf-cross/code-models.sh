# In each code model and thread-local dialect of gcc and clang, data, calls, resolvers and absent symbols work.
source "$ACCEPTANCE/support/cross.bash"
cat >lib.c <<'E2'
extern int absent __attribute__((weak));
void missing(void) __attribute__((weak));
extern __thread int theirs;
__thread short mine = 3;
static __thread long first = 4, second;
char byte = 1; short half = 2; long double quad = 5;
static int chosen(void) { return 6; }
static void *choose(void) { return chosen; }
int picked(void) __attribute__((ifunc("choose")));
int sum(int n) {
  if (missing) missing();
  switch (n) { case 0: byte++; case 1: half++; case 2: quad++; case 3: second++; case 4: first++; case 5: mine++; case 6: theirs++; }
  return !&absent + byte + half + quad + first + second + mine + theirs + picked();
}
E2
echo '__thread int theirs = 13; int sum(int); int main(void) { return sum(0); }' >main.c
# works 'LINK...' COMPILER ARG...
works() {
  local link
  "${@:2}" -O2 -g -c lib.c
  for link in $1; do
    echo "${*:2} $link"
    if [[ $link == -shared ]]; then cross -shared lib.o -o lib.so && cross main.o ./lib.so -o main; else cross "$link" main.o lib.o -o main; fi
    exits 42 emulated ./main
  done
}
arch=aarch64 gcc=aarch64-linux-gnu-gcc clang=(clang --target=aarch64-linux-gnu)
$gcc -c main.c
works '-shared -pie -static -static-pie' $gcc -fPIC
works '-shared -pie -static' $gcc -fpic -mtls-dialect=trad
works '-shared -pie' $gcc -fPIC -mcmodel=tiny
works '-no-pie -static' $gcc -fno-pie -mcmodel=large
works '-shared -pie' "${clang[@]}" -fPIC -mllvm -aarch64-elf-ldtls-generation
works -no-pie "${clang[@]}" -fno-pie -mcmodel=large -ftls-model=local-exec -mtls-size=48
works -no-pie "${clang[@]}" -fno-pie -mcmodel=tiny -mtls-size=12

arch=riscv64 gcc=riscv64-linux-gnu-gcc clang=(clang --target=riscv64-linux-gnu -march=rv64gc)
$gcc -c main.c
works '-shared -pie' $gcc -fPIC
works -no-pie $gcc -fno-pie -mcmodel=medlow
works -no-pie $gcc -fno-pie -mcmodel=medany -mexplicit-relocs
works '-shared -pie' "${clang[@]}" -fPIC
works -no-pie "${clang[@]}" -fno-pie -mcmodel=large

# A descriptor of an imported variable becomes a load from its slot.
echo '__thread int theirs = 13;' >theirs.c
echo 'int sum(int); int main(void) { return sum(0); }' >main.c
for variant in 'riscv64 clang --target=riscv64-linux-gnu -march=rv64gc -mtls-dialect=desc' \
  'aarch64 aarch64-linux-gnu-gcc -mtls-dialect=trad' 'aarch64 aarch64-linux-gnu-gcc -mcmodel=tiny'; do
  arch=${variant%% *}
  ${variant#* } -O2 -fPIC -c lib.c
  cross -shared -fPIC theirs.c -o theirs.so
  cross main.c lib.o ./theirs.so -o main
  exits 42 emulated ./main
done
