# With --public, `header` and `diff` see every public type, and a private one only where clients hold it by value.
source "$ACCEPTANCE/support/program.bash"
cat >all.txt <<'END'
foo.h #include "held.h"
foo.h typedef struct context context;
foo.h struct options { int rounds; struct held held; struct state *state; };
foo.h struct passed_as_void { int level; };
foo.h struct in_context { int width; };
held.h struct held { int first; };
foo.c #include "foo.h"
foo.c typedef unsigned char u8; typedef struct { int spare; } nameless; enum phase { IDLE };
foo.c struct state { int step; }; struct result { u8 code; };
foo.c struct context { u8 key[4]; enum phase phase; struct in_context inner; };
foo.c struct result seal(context *c, const struct options *o, const u8 *text, nameless *n) { return (struct result){0}; }
END
# build NAME SED
build() {
  mkdir -p "$1"
  for file in foo.h held.h foo.c; do sed "$2" all.txt | sed -n "s/^$file //p" >"$1/$file"; done
  (cd "$1" && $compiler -g -fno-eliminate-unused-debug-types -fPIC -shared foo.c -o libfoo.so)
}
# changed CODE SED [REGEX]...
changed() {
  build new "$2"
  exits "$1" "$DOWNHAUL" diff old/libfoo.so new/libfoo.so --exit-code --public foo.h
  has out.txt "${@:3}"
}
for compiler in gcc clang; do
  build old ''
  "$DOWNHAUL" header old/libfoo.so --public '*/old/foo.h' -o made.h
  has made.h '^typedef struct context context;' 'const unsigned char \*text' 'int level;' 'int width;' 'int first;' 'char code;'
  lacks made.h '\bu8\b|nameless|spare|IDLE|key\[|step'
  c11 $compiler -fsyntax-only -xc made.h
  changed 0 's/key\[4\]/key[8]/; s/int step/long step/; s/int spare/long spare/; s/IDLE/BUSY, &/; s/u8/byte/g' '^No differences\.$'
  changed 1 's/int first/float first/' 'seal, through struct held'
  changed 1 's/u8 code/long code/' 'seal, through struct result'
  changed 1 's/unsigned char u8/short u8/' '\+ .*const short \*text'
  changed 1 's/int level/long level/' '~ struct passed_as_void'
  changed 1 's/int width/long width/' '~ struct in_context'
  changed 0 's/struct state/struct progress/g' '^Types \(compatible\)$'
  changed 1 's/struct state \*state/struct context *state/' '~ struct options'
  # Old clients decide: they could see the options, and not the state.
  changed 1 '/^foo.h struct options/d; s/^foo.c struct state/foo.c struct options { long rounds; }; struct state/' '~ struct options'
  changed 0 's/struct state { int step; };//; s/^foo.h struct in_context/foo.h struct state { long step; }; struct in_context/' '^No differences\.$'
done
refused 1 'bar\.h.* matches no file' -- "$DOWNHAUL" header old/libfoo.so --public foo.h --public bar.h
refused 1 'new/libfoo\.so: .*none of its files' -- "$DOWNHAUL" diff old/libfoo.so new/libfoo.so --public 'old/*.h'
