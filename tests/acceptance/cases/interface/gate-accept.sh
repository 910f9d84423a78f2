# --accept lets the changes of the exports, types and constants that it lists pass, and no others.
source "$ACCEPTANCE/support/program.bash"
cat >foo.h <<'END'
#define KEY_BYTES (32 * N)
typedef enum { SLOW = N, FAST } mode;
struct point { int x[N]; };
END
cat >foo.c <<'END'
#include "foo.h"
int area(struct point *p) { return 0; }
int move(struct point *p) { return 1; }
int run(mode m) { return 2; }
#if N == 1
int gone(void) { return 3; }
#endif
END
for n in 1 2; do gcc -g3 -DN=$n -fPIC -shared foo.c -o $n.so; done
# gate CODE GLOB...
gate() {
  printf '%s\n' "${@:2}" >meant.txt
  exits "$1" "$DOWNHAUL" diff 1.so 2.so --public foo.h --exit-code --accept meant.txt --json
}
breaking() { json out.txt '[.differences[] | select(.verdict == "breaking") | .name] | join(",")' "$1"; }
gate 1
breaking 'gone,area,move,run,mode,struct point,FAST,KEY_BYTES,SLOW'
delta constants '~FAST ~KEY_BYTES ~SLOW'
gate 1 area SLOW
breaking 'gone,move,run,mode,struct point,FAST,KEY_BYTES'
gate 0 gone point mode 'KEY_*'
same "$(<err.txt)" ''
delta exports '-gone ~area ~move ~run'
gate 0 '# Meant for 2.0.' '' 'g?ne  # unused' area move SLOW FAST KEY_BYTES '[a-z]one' stale
same "$(<err.txt)" 'downhaul: warning: meant.txt:10: `stale` matches no change; remove it, or it may hide a later one'
printf '%s\r\n' gone 'struct point' mode KEY_BYTES | iconv -t UTF-16 >meant.txt
exits 0 "$DOWNHAUL" diff 1.so 2.so --public foo.h --exit-code --accept meant.txt
has out.txt '^Exports \(accepted\)$' '^Constants \(accepted\)$'
printf 'gone\na\0b\n' >meant.txt
refused 1 'meant\.txt:2' -- "$DOWNHAUL" diff 1.so 2.so --accept meant.txt
refused 1 'absent\.txt' -- "$DOWNHAUL" diff 1.so 2.so --accept absent.txt

# Macros that only one library lists were neither added nor removed.
gcc -g -DN=1 -fPIC -shared foo.c -o plain.so
for pair in '1.so plain.so' 'plain.so 1.so'; do
  exits 0 "$DOWNHAUL" diff $pair --public foo.h --exit-code
  has err.txt 'could not compare the constants KEY_BYTES'
done

echo '__asm__(".globl bare; bare: ret");' >bare.c
gcc -g3 -DN=1 -fPIC -shared foo.c bare.c -o bare.so
refused 1 'types are required.*bare' -- "$DOWNHAUL" diff 1.so bare.so --require-types
echo bare >meant.txt
exits 0 "$DOWNHAUL" diff bare.so bare.so --require-types --accept meant.txt
