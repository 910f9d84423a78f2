# With each hash style, dlsym finds every one of 0, 1 or 5000 exports, and nothing else.
cat >main.c <<'E'
#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  void *library = dlopen("./libmany.so", RTLD_NOW);
  assert(library);
  for (int i = 1; i <= 10000; i++) {
    char name[32];
    sprintf(name, "größe_%d", i); // Bytes above 127 hash as unsigned.
    int *value = dlsym(library, name);
    assert(i <= atoi(argv[1]) ? value && *value == i : !value);
  }
  puts("done");
}
E
gcc -B"$LD_DIR" main.c -o main
for count in 0 1 5000; do
  seq $count | sed 's/.*/int größe_& = &;/' >many.c
  gcc -fPIC -c many.c
  for style in 'gnu GNU_HASH' 'sysv HASH' 'both GNU_HASH HASH'; do
    gcc -B"$LD_DIR" -shared many.o -Wl,--hash-style="${style%% *}" -o libmany.so
    exits 0 ./main $count
    has out.txt 'done'
    tags=$(readelf -d libmany.so | grep -Eo '(GNU_)?HASH' | sort | xargs)
    same "$tags" "${style#* }"
  done
done
