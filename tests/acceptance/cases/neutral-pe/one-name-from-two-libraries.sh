# Two neutral objects that import one name from different DLLs each reach their own, by every road.
source "$ACCEPTANCE/support/pe.bash"
# caller NAME NUMBER: writes NAME.dll, whose version() returns NUMBER, and NAME.json, whose ask_NAME jumps to that.
caller() {
  echo "__declspec(dllexport) int version(void) { return $2; }" >"$1.c"
  x86_64-w64-mingw32-gcc -shared "$1.c" -o "$1.dll"
  cat >"$1.json" <<END
{"schema": "downhaul.object.v1", "arch": "x86_64", "sections": [{"name": "code", "kind": "code", "bytes": "e900000000"}],
 "symbols": [{"name": "ask_$1", "kind": "function", "section": "code", "size": 5}, {"name": "version", "kind": "function"}],
 "relocations": [{"section": "code", "offset": 1, "kind": "call", "symbol": "version"}],
 "imports": [{"symbol": "version", "library": "$1.dll"}], "exports": [{"symbol": "ask_$1"}]}
END
}
caller sound 1
caller video 2
cat >client.c <<'END'
#include "check.h"
int main(void) {
  HMODULE both = LoadLibraryA("both.dll");
  printf("%d %d\n", CALL(both, "ask_sound"), CALL(both, "ask_video"));
}
END
x86_64-w64-mingw32-gcc client.c -o client.exe
link() { "$DOWNHAUL" link -t windows-x86_64 "$@"; }
link sound.json -k object -o sound.obj
link sound.json video.json -k static -o both.a
import_library video.lib video.dll version
for inputs in 'sound.json video.json' 'sound.obj video.json video.lib' 'both.a --export ask_sound --export ask_video'; do
  link $inputs -k shared -o both.dll
  prints '1 2' client.exe
done
