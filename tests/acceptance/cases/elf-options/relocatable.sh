# -r joins objects into one that keeps groups, strings, thread-locals, commons, unwind tables and DWARF for any later link.
source "$ACCEPTANCE/support/gnu.bash"
cat >shared.h <<'E'
inline int &counter() { static int n; return n; }
extern thread_local int slot;
int first(), second();
extern "C" int missing(), common;
E
cat >a.cc <<'E'
#include "shared.h"
thread_local int slot = 5;
static int own() { return 100; }
int first() { ++counter(); try { second(); } catch (const char *text) { return own() + text[1]; } return 0; }
E
cat >b.cc <<'E'
#include "shared.h"
static int own() { return missing(); }
int second() { counter() += own() + slot; throw "ab"; }
E
echo 'int common; __attribute__((constructor(200))) static void start(void) { common = 9; }' >c.c
cat >main.cc <<'E'
#include <cstdio>
#include "shared.h"
int missing() { return 30; }
int main() { int got = first(); std::printf("%d %d %d\n", got, counter(), common); }
E
g++ -g -fPIC -c a.cc b.cc main.cc
gcc -g -fPIC -fcommon -c c.c
"$LD_GNU" -r a.o b.o -o ab.o
"$LD_GNU" --relocatable ab.o c.o -o all.o
readelf -hgsW all.o >all.txt
has all.txt 'Type: +REL' 'COMDAT.*_Z7counterv' 'UND missing' 'COM common'

for linker in "-B$LD_DIR" -fuse-ld=bfd; do
  g++ "$linker" main.o all.o -o main
  runs '198 36 9' ./main
  addr2line -s -e main "$(nm main | awk '$3 == "_Z6secondv" { print $1 }')" >line.txt
  has line.txt '^b\.cc:3'
done
