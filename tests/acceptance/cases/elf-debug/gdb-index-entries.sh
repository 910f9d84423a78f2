# Without the compiler's lists of names, --gdb-index still leads gdb to functions, variables and types, in type units too.
cat >a.cc <<'E'
namespace deep {
struct Box { int width; static int count; int area(); };
enum Colour { RED = 3 };
int Box::count = 7;
int Box::area() { return width * count; }
namespace { int inner(Colour colour) { return colour; } }
int leaf() { return Box{1}.area() + inner(RED); }
}
E
echo 'namespace deep { int leaf(); } int main() { return deep::leaf(); }' >main.cc
# One gdb a question, so that no unit is already read.
asks() { gdb -nx -batch -ex "$1" main >gdb.txt 2>&1; has gdb.txt "$2"; }
for flags in -gdwarf-5 '-gdwarf-4 -fdebug-types-section' '-gdwarf-5 -fdebug-types-section'; do
  echo "$flags"
  g++ -B"$LD_DIR" $flags main.cc a.cc -Wl,--gdb-index -o main
  asks 'maint print objfiles' '^\.gdb_index'
  asks 'break deep::Box::area' 'a\.cc, line 5'
  asks 'break inner' 'a\.cc, line 6'
  asks 'print deep::Box::count' '= 7$'
  asks 'print sizeof(deep::Box)' '= 4$'
  asks 'print (int) deep::RED' '= 3$'
done
