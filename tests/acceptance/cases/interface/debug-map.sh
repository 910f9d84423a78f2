# `header` and `diff` follow a dylib's debug map into objects and archives, and name each object that has gone or changed.
source "$ACCEPTANCE/support/program.bash"
echo '#define KEY_BYTES 32' >foo.h
# release NAME LINKER FUNCTION [ARG]...
release() {
  mkdir "$1"
  printf '%s\n' '#include "../foo.h"' "$3" 'short level = 1; int common; _Thread_local long calls;' >"$1/foo.c"
  echo 'static int seal(char c) { return c; } int wipe(float f) { return seal(f); }' >"$1/more.c"
  (
    cd "$1"
    cc_for macho -g -gdwarf-4 -fdebug-macro -fcommon foo.c
    cc_for macho -gdwarf-5 more.c
    llvm-ar rcs libmore.a more.o
    rm more.o
    "$2" -arch arm64 -dylib -platform_version macos 13 13 -install_name @rpath/libfoo.dylib -undefined dynamic_lookup \
      foo.o -force_load libmore.a -alias _wipe _clear -o libfoo.dylib "${@:4}"
  )
}
release old "$LD_DARWIN" 'int seal(int n) { return n; }'
release new "$LD_DARWIN" 'double seal(const double *p, long n) { return p[n]; }'
release other ld64.lld 'int seal(int n) { return n; }' -oso_prefix .
for name in old other; do
  admits $name/libfoo.dylib 'calls clear common level seal wipe'
  has made.h '^int seal\(int n\);' '^int clear\(float f\);' '^extern short level;'
done
exits 0 "$DOWNHAUL" header old/libfoo.dylib --public foo.h
has out.txt '^#define KEY_BYTES 32$'
exits 0 "$DOWNHAUL" diff old/libfoo.dylib other/libfoo.dylib --require-types
same "$(<out.txt)$(<err.txt)" 'No differences.'
exits 1 "$DOWNHAUL" diff old/libfoo.dylib new/libfoo.dylib --exit-code
has out.txt '~ seal' '\+ double seal\(const double \*p, long n\);'
refused 1 'foo\.o' -- "$DOWNHAUL" header old/libfoo.dylib -o old/foo.o

# Another build's object is never used.
cp new/foo.o old/foo.o
refused 1 'debug map.*old/foo\.o has changed' 'types are required' -- "$DOWNHAUL" diff old/libfoo.dylib new/libfoo.dylib --require-types
rm old/foo.o old/libmore.a
exits 0 "$DOWNHAUL" header old/libfoo.dylib
has err.txt 'debug map.*foo\.o is missing.*libmore\.a\(more\.o\) is missing'
lacks err.txt 'with -g'
