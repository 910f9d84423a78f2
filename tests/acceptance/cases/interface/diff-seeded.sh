# `diff` finds each seeded change that abidiff finds, shows it before and after, and finds none in a rebuild with other flags.
source "$ACCEPTANCE/support/program.bash"
cat >old.c <<'E'
typedef int count;
enum mode { SLOW, FAST };
struct secret;
struct point { int x; int y; };
struct flags { unsigned ready : 1; unsigned level : 3; };
union value { int whole; float real; };
struct shape { struct point corners[4]; struct shape *next; void (*draw)(int); };
int table[8];
short limit = 3;
static int helper(int n, int unused) { return n * 3; }
int area(const struct shape *s, int scale) { return helper(s->corners[1].x, scale); }
int twin(const struct shape *s, int scale) { return helper(s->corners[1].x, scale); }
count total(enum mode m) { return m ? table[1] : __builtin_trap(), 0; }
int test(struct flags f, union value v) { return f.ready; }
int peek(struct secret *s) { return !s; }
int say(const char *text) { return 0; }
void spare(void) {}
E
echo 'struct secret { int key; }; __attribute__((visibility("hidden"))) int open_it(struct secret *s) { return s->key; }' >other.c
gcc -g -fPIC -shared old.c other.c -o old.so

# seeded SED EXPORTS [REGEX]...: these exports differ, and the text holds these.
seeded() {
  sed "$1" old.c >new.c
  sed "$1" other.c >new-other.c
  gcc -g -fPIC -shared new.c new-other.c -o new.so
  abidiff old.so new.so >abidiff.txt || echo "$1" >>found-by-abidiff.txt
  exits 0 "$DOWNHAUL" diff old.so new.so --json
  delta exports "$2"
  exits 0 "$DOWNHAUL" diff old.so new.so
  has out.txt "${@:3}"
}
seeded '/spare/d' -spare '^  - void spare\(void\);'
seeded 's/void spare/int more; &/' +more '^  \+ extern int more;'
seeded 's/spare(void)/spare(int n)/' '~spare' '- void spare\(void\);' '\+ void spare\(int n\);'
seeded 's/int say/long say/' '~say' '\+ long say'
seeded 's/char \*text/&, .../' '~say' '\+ int say\(const char \*text, \.\.\.\);'
seeded 's/char \*text/char **text/' '~say' '\*\*text'
seeded 's/int x; int y;/int y; int x;/' '~area ~twin' 'area, through struct point' '- int x; .* byte 0' '\+ int x; .* byte 4'
seeded 's/int y;/float y;/' '~area ~twin' '- int y;' '\+ float y;'
seeded 's/corners\[4\]/corners[5]/' '~area ~twin' '- size 48' '\+ struct point corners\[5\];'
seeded 's/draw)(int)/draw)(double)/' '~area ~twin' '\+ void \(\*draw\)\(double\);'
seeded 's/ready : 1/ready : 2/' '~test' '\+ unsigned int ready : 2;' '\+ unsigned int level : 3; .* bit 2'
seeded 's/float real/double real/' '~test' '~ union value'
seeded 's/SLOW, FAST/FAST, SLOW/' '~total' '- SLOW = 0' '\+ SLOW = 1'
seeded 's/typedef int/typedef long/' '~total' '\+ typedef long count;'
seeded 's/table\[8\]/table[9]/' '~table' '\+ extern int table\[9\];'
seeded 's/short limit/int limit/' '~limit' '- extern short limit;'
seeded 's/int key;/long key;/' '~peek' 'peek, through struct secret'
(($(wc -l <found-by-abidiff.txt) >= 12))

for build in 'gcc -O1' 'gcc -O2' 'gcc -O3 -gdwarf-4' 'gcc -Os -fno-semantic-interposition' 'clang -O0' 'clang -O2'; do
  $build -g -fPIC -shared old.c other.c -o again.so
  exits 0 "$DOWNHAUL" diff old.so again.so --exit-code
  same "$(<out.txt)$(<err.txt)" 'No differences.'
  admits again.so 'area limit peek say spare table test total twin'
done

llvm-strip again.so
exits 0 "$DOWNHAUL" diff old.so again.so --exit-code
has err.txt 'warning: the new library has no types'
