# Code of the large and medium models, with data beyond 2 GiB, works in libraries and programs.
source "$ACCEPTANCE/support/gnu.bash"
cat >lib.c <<'E'
static char big[3UL << 30];
int small = 4;
int atoi(const char *);
int work(void) { big[sizeof big - 1] = 30; return big[sizeof big - 1] + small + atoi("8"); }
E
echo 'int work(void); int main(void) { return work(); }' >main.c
for model in large medium; do
  link -mcmodel=$model -fPIC -shared lib.c -o libbig.so
  link -mcmodel=$model -fPIE -pie main.c ./libbig.so -o main
  exits 42 ./main
  link -mcmodel=$model -fno-pie -no-pie main.c lib.c -o main
  exits 42 ./main
done
