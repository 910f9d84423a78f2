# The gate's verdict on each kind of change in C and C++ is abidiff's, or the manual gives the reason why not.
source "$ACCEPTANCE/support/program.bash"
mkdir -p c/include cc/include
cat >c/include/lib.h <<'END'
#define KEY_BYTES 32
enum { NONCE_BYTES = 12 };
typedef int count;
enum mode { SLOW, FAST };
struct point { int x; int y; };
struct padded { char tag; int id; };
struct flags { unsigned ready : 1; unsigned level : 3; };
union value { long whole; float real; };
struct shape { struct point corners[4]; void (*draw)(int); };
struct option { int limit; };
struct context;
typedef struct { int handle; } token;
END
cat >c/lib.c <<'END'
#include "include/lib.h"
struct context { int key; };
int table[8];
short most = 3;
int area(struct shape *s, int scale) { return 1; }
count total(enum mode m) { return 2; }
int test(struct flags f, union value v, struct padded *p) { return 3; }
int peek(struct context *c) { return 4; }
int say(char *text) { return 5; }
int show(const char *label) { return 6; }
long wide(long n) { return 7; }
void spare(void) {}
const char *title(token *t) { return 0; }
char *buffer(void (*log)(const char *)) { return 0; }
END
cat >cc/include/lib.h <<'END'
struct Base { int id; };
struct Extra { int more; };
struct Shape { virtual ~Shape(); virtual int width(); virtual int height(); int sides(); };
struct Box : Base, Extra { int open(); static int made; public: int depth; };
struct Plain { int n; };
struct Built { Built(); int n; };
template <class T> struct Pair { T first; T second; };
enum class Colour : int { Red, Green };
class Handle { struct Impl; Impl *impl; public: int use(); };
struct Cursor { int &at; };
END
cat >cc/lib.cc <<'END'
#include "include/lib.h"
struct Handle::Impl { int uses; };
Shape::~Shape() {}
int Shape::width() { return 1; }
int Shape::height() { return 2; }
int Shape::sides() { return 3; }
int Box::open() { return 4; }
int Box::made;
Built::Built() {}
int Handle::use() { return impl->uses; }
int take(Plain p, Built b) { return 5; }
int sum(const Pair<int> &pair) { return sizeof pair + pair.first; }
int paint(Colour colour, Cursor *cursor) { return 6; }
int &slot() { return Box::made; }
END
# build LANGUAGE FOLDER
build() { (cd "$2" && ${compilers[$1]} -g3 -w -Wno-psabi -fno-eliminate-unused-debug-types -fPIC -shared "lib.$1" -o lib.so); }
declare -A compilers=([c]=gcc [cc]='g++ -femit-class-debug-always')
build c c
build cc cc

# kind OURS THEIRS NAME SED: each verdict is `passes` or `fails`.
kind() {
  local ours=passes theirs=passes status=0
  rm -rf new
  cp -r "$language" new
  sed -i "$4" new/include/lib.h "new/lib.$language"
  if diff -rq "$language" new >/dev/null; then fail "$3: nothing was changed"; fi
  build "$language" new
  "$DOWNHAUL" diff "$language/lib.so" new/lib.so --public lib.h --require-types --json >out.txt 2>err.txt || ours=fails
  json out.txt .breaking "$([[ $ours == fails ]] && echo true || echo false)"
  abidiff --no-default-suppression --no-added-syms --hd1 "$language/include" --hd2 new/include "$language/lib.so" new/lib.so >theirs.txt || status=$?
  ((status % 4 == 0)) || fail "$3: abidiff could not compare"
  ((status == 0)) || theirs=fails
  [[ "$ours $theirs" == "$1 $2" ]] || echo "$3: ours $ours, and abidiff's $theirs" >>wrong.txt
  [[ $1 == "$2" ]] || grep -Fq "| $3 | $1 |" "$ACCEPTANCE/../../docs/release-gate.md" || echo "$3: not in the manual" >>wrong.txt
}
language=c
kind passes passes 'a function is added' 's/^void spare/void more(void) {} &/'
kind passes passes 'a variable is added' 's/^short most/int least; &/'
kind passes passes 'a body changes' 's/return 4/return c->key/'
kind passes passes 'a parameter is renamed' 's/int scale/int factor/'
kind passes passes 'a parameter becomes const' 's/int scale/const int scale/'
kind passes passes 'a pointer parameter gains const' 's/(char \*text/(const char *text/'
kind passes passes 'an enumerator is added' 's/SLOW, FAST/&, FASTER/'
kind passes passes 'a private struct grows' 's/int key;/& long calls;/'
kind passes passes 'a typedef is renamed' 's/count/amount/'
kind passes passes 'a typedef is spelled out' 's/^count total/int total/'
kind passes passes 'a member is renamed' 's/int y;/int z;/'
kind fails fails 'a function is removed' '/spare/d'
kind fails fails 'a variable is removed' '/short most/d'
kind fails fails 'a parameter is added' 's/spare(void)/spare(int n)/'
kind fails fails 'a parameter is removed' 's/, int scale//'
kind fails fails 'a parameter widens' 's/int scale/long scale/'
kind fails fails 'a parameter loses its sign' 's/int scale/unsigned scale/'
kind fails fails 'a result changes' 's/int say/double say/'
kind fails fails 'a function becomes variadic' 's/char \*text/&, .../'
kind fails fails 'a pointer gains a level' 's/char \*text/char **text/'
kind fails fails 'a variable widens' 's/short most/int most/'
kind fails fails 'an array grows' 's/table\[8\]/table[9]/'
kind fails fails 'a member is appended' 's/int y;/& int z;/'
kind fails fails 'a member fills padding' 's/char tag;/& char more;/'
kind fails fails 'a member is removed' 's/int y;//'
kind fails fails 'members swap' 's/int x; int y;/int y; int x;/'
kind fails fails 'a member changes type' 's/int y;/float y;/'
kind fails fails 'a struct is packed' 's/struct padded {/struct __attribute__((packed)) padded {/'
kind fails fails 'a bit-field widens' 's/ready : 1/ready : 2/'
kind fails fails 'a union grows' 's/float real/long double real/'
kind fails fails 'a callback changes' 's/draw)(int)/draw)(double)/'
kind fails fails 'enumerators swap' 's/SLOW, FAST/FAST, SLOW/'
kind fails fails 'an enumerator is removed' 's/SLOW, FAST/SLOW/'
kind fails fails 'a typedef widens' 's/typedef int/typedef long/'
kind fails passes 'a macro changes' 's/KEY_BYTES 32/KEY_BYTES 64/'
kind fails passes 'an enumerator that no export reaches changes' 's/NONCE_BYTES = 12/NONCE_BYTES = 24/'
kind fails passes 'a struct that no export reaches changes' 's/int limit/long limit/'
kind fails passes 'a pointer parameter loses const' 's/const char \*label/char *label/'
kind fails fails 'a variable becomes const' 's/^short most/const &/'
kind fails passes 'a union gains a member, and keeps its size' 's/float real;/& char byte;/'
kind fails passes 'the last bit-field widens' 's/level : 3/level : 4/'
kind passes fails 'long becomes a long long of the same size' 's/long n/long long n/'
kind fails fails 'a struct is renamed' 's/struct padded/struct spaced/'
kind passes passes 'a private struct is renamed' 's/struct context/struct session/'
kind passes passes 'an enum is renamed' 's/enum mode/enum speed/'
kind fails fails 'an enumerator is renamed' 's/SLOW/LAZY/'
kind passes passes 'an enum becomes an int' 's/(enum mode m/(int m/'
kind fails passes 'a member moves into an anonymous union' 's/int y;/union { int y; float z; };/'
kind fails fails 'a struct is aligned further' 's/struct flags {/struct __attribute__((aligned(16))) flags {/'
kind fails fails 'a member becomes const' 's/int id;/const int id;/'
kind fails fails 'a member becomes volatile' 's/int id;/volatile int id;/'
kind passes passes 'a pointer parameter gains restrict' 's/char \*text/char *restrict text/'
kind passes passes 'a function becomes weak' 's/^void spare/__attribute__((weak)) &/'
kind fails fails 'a function is hidden' 's/^void spare/__attribute__((visibility("hidden"))) &/'
kind fails fails 'a variable becomes thread-local' 's/^short most/_Thread_local &/'
kind fails fails 'a pointer becomes a void pointer' 's/struct context \*c/void *c/'
kind fails fails 'a function gains a result' 's/^void spare/int spare/'
kind fails fails 'a struct becomes a union' 's/struct padded/union padded/'
kind passes passes 'a pointer result loses const' 's/^const char \*title/char *title/'
kind fails passes 'a pointer result gains const' 's/^char \*buffer/const &/'
kind fails passes 'const changes in a callback' 's/log)(const char/log)(char/'
kind passes passes 'a struct gains a tag' 's/^typedef struct/& token/'
kind fails fails 'a struct gains a tag and a member' 's/^typedef struct {/typedef struct token { int more;/'

language=cc
kind passes passes 'a struct becomes a class' 's/struct Plain {/class Plain { public:/'
kind passes passes 'a method becomes noexcept' 's/sides()/& noexcept/'
kind passes passes 'a destructor is defaulted' 's/Built();/& ~Built() = default;/'
kind fails fails 'a virtual function is appended' 's/int sides();/& virtual int last() { return 0; }/'
kind fails fails 'a reference member becomes a pointer' 's/int &at/int *at/'
kind fails fails 'an empty base is added' 's/struct Cursor/struct Empty {}; & : Empty/'
kind fails fails 'a class moves to a namespace' 's/struct Plain.*/inline namespace v2 { & }/'
kind passes passes 'a method is added' 's/int sides();/& int more();/; s/^int Box::made;/& int Shape::more() { return 0; }/'
kind passes passes 'a static member is added' 's/static int made;/& static int lost;/; s/^int Box::made;/& int Box::lost;/'
kind passes passes 'a member becomes private' 's/public: int depth/private: int depth/'
kind passes passes 'a constructor is added' 's/struct Plain {/& Plain(int);/'
kind passes passes 'a hidden implementation grows' 's/int uses;/& long more;/'
kind passes passes 'a scoped enumerator is added' 's/Red, Green/&, Blue/'
kind fails fails 'a method is removed' 's/int sides();//; /Shape::sides/d'
kind fails fails 'a method becomes const' 's/sides()/& const/'
kind fails fails 'a method becomes static' 's/int open/static &/'
kind fails fails 'a method becomes virtual' 's/int sides/virtual &/'
kind fails fails 'a class gains a virtual table' 's/int open/virtual &/'
kind fails fails 'virtual functions swap' 's/virtual int width(); virtual int height();/virtual int height(); virtual int width();/'
kind fails fails 'a virtual function is inserted' 's/virtual int width/virtual int first() { return 0; } &/'
kind fails fails 'a virtual function stops being so' 's/virtual int height/int height/'
kind fails fails 'a base is removed' 's/Base, Extra/Base/'
kind fails fails 'a base is added' 's/struct Cursor/& : Base/'
kind fails fails 'bases swap' 's/Base, Extra/Extra, Base/'
kind fails fails 'a base becomes virtual' 's/Base, Extra/Base, virtual Extra/'
kind fails fails 'a base grows' 's/int id;/long id;/'
kind fails fails 'a template gains a member' 's/T second;/& T third;/'
kind fails fails 'a template argument changes' 's/Pair<int>/Pair<long>/'
kind fails fails 'a result stops being a reference' 's/int &slot/int slot/'
kind fails fails 'a reference member changes its target' 's/int &at/long \&at/'
kind fails fails 'an enum narrows' 's/Colour : int/Colour : char/'
kind fails passes 'a class gains a destructor' 's/Built();/& ~Built();/'
kind fails passes 'a class gains a copy constructor' 's/Built();/& Built(const Built \&);/'
# Only clang says whether a function is pure.
compilers[cc]='clang++ -fstandalone-debug -gdwarf-4'
build cc cc
kind fails passes 'a virtual function becomes pure' 's/virtual int height()/& = 0/'
[[ ! -e wrong.txt ]] || fail "$(<wrong.txt)"
