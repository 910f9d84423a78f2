# `diff` fails when a virtual function moves, goes or changes, in a class or in its bases, from GCC's DWARF and from clang's.
source "$ACCEPTANCE/support/program.bash"
cat >old.cc <<'E'
struct Shape { virtual int width() const { return 1; } virtual int height() const { return 2; } virtual ~Shape() {} };
struct Named { virtual int name(int) { return 3; } virtual int name(double) { return 4; } };
struct Root { int id; };
struct Box : Shape, Named, virtual Root { virtual int open(); int size(); };
int Box::open() { return 5; }
extern "C" __attribute__((visibility("default"))) Box *make() { return new Box; }
E
build() { $1 -g -fPIC -shared -fvisibility=hidden "$2.cc" -o "$2.so"; }
# seeded SED REGEX...
seeded() {
  sed "$1" old.cc >new.cc
  build "$compiler" new
  exits 1 "$DOWNHAUL" diff old.so new.so --exit-code
  has out.txt '~ make, through' "${@:2}"
}
for compiler in g++ clang++ 'g++ -gdwarf-2'; do
  build "$compiler" old
  seeded 's/width/other/; s/height/width/; s/other/height/' '~ struct Shape' '- virtual int width.*slot 0' '\+ virtual int width.*slot 1'
  seeded 's/virtual ~Shape() {}//; s/struct Shape {/& virtual ~Shape() {}/' '\+ virtual int width.*slot 2'
  seeded 's/virtual ~Shape/~Shape/' '- virtual destructor'
  seeded 's/name(int)/name(float)/; s/name(double)/name(int)/; s/float/double/' '~ struct Named' '\+ virtual int name\(.*double\).*slot 0'
  seeded 's/virtual int height/virtual long height/' '\+ virtual long height'
  seeded 's/virtual int open/int open/' '~ struct Box' '- virtual int open'
  seeded 's/Shape, Named/Named, Shape/' '~ struct Box'
  seeded 's/virtual Root/Root/' '- struct Root <virtual base>'

  sed 's/int size();/int more(); &/; s/return 2/return 7/' old.cc >new.cc
  for other in g++ clang++; do
    build $other new
    exits 0 "$DOWNHAUL" diff old.so new.so --exit-code
    same "$(<out.txt)$(<err.txt)" 'No differences.'
  done
done
