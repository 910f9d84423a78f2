# A library that dlopen will refuse for its initial-exec thread-locals draws a warning, and one that it opens draws none.
cat >open.c <<'END'
#include <dlfcn.h>
int main(int argc, char **argv) { return !dlopen(argv[1], RTLD_NOW); }
END
gcc open.c -o gnu
musl-gcc open.c -o musl
# check ENV MODEL SIZE ALIGNMENT STATUS
check() {
  echo "$*" >&2
  echo "static __thread char own[$3] __attribute__((aligned($4))); char *find(void) { return own; }" >lib.c
  gcc -fPIC -ftls-model="$2" -c lib.c
  "$DOWNHAUL" link lib.o -o direct.so -t linux-x86_64 --env "$1" -k shared --tls any 2>direct.txt
  if [[ $1 == musl ]]; then cc=musl-gcc; else cc=gcc; fi
  $cc -B"$LD_DIR" -shared -Wl,--no-as-needed lib.o -o dialect.so 2>dialect.txt
  for road in direct dialect; do
    exits "$5" "./$1" ./$road.so
    if (($5)); then has $road.txt 'warning.*dlopen.*dynamic model'; else same "$(<$road.txt)" ''; fi
  done
}
check gnu initial-exec 1500 64 0
check gnu initial-exec 8 128 1
check gnu initial-exec 2000 8 1
check gnu global-dynamic 2000 128 0
check musl initial-exec 8 8 1
check musl global-dynamic 8 8 0

cat >hits.json <<'END'
{"schema": "downhaul.object.v1", "arch": "x86_64",
 "sections": [{"name": "own", "kind": "thread_data", "bytes": "07000000"}],
 "symbols": [{"name": "hits", "kind": "thread_local", "section": "own", "size": 4}, {"name": "hits_address", "kind": "function"}],
 "tls_accessors": [{"function": "hits_address", "variable": "hits"}], "exports": [{"symbol": "hits_address"}]}
END
exits 0 "$DOWNHAUL" link hits.json -o libhits.so -t linux-x86_64 --env musl -k shared
has err.txt 'musl.*dlopen.*--tls any'
