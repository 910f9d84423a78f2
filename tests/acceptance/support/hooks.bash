# Sourced, after pe.bash, by the cases of constructors and destructors on Windows.

# hooks NAME CONSTRUCTORS DESTRUCTORS [THREAD_LOCAL]: writes NAME.json, which exports NAME, a function that returns 0.
# Each hook is LETTER or LETTER:PRIORITY, and prints its letter. A thread-local is `read` through NAME_cell, or `unread`.
hooks() {
  python - "$@" >"$1.json" <<'END'
import json, sys
name, constructors, destructors, local = (sys.argv + [''])[1:5]
parts = {key: [] for key in 'sections symbols relocations constructors destructors tls_accessors'.split()}
def define(symbol, kind, section_kind, code, **more):
    parts['sections'].append(dict(name=symbol, kind=section_kind, bytes=code))
    parts['symbols'].append(dict(name=symbol, kind=kind, section=symbol, size=len(code) // 2, **more))
define(name, 'function', 'code', '31c0c3')
parts['symbols'].append(dict(name='putchar', kind='function'))
exports = [name]
for key, hooks in ('constructors', constructors), ('destructors', destructors):
    for letter, _, priority in (hook.partition(':') for hook in hooks.split()):
        define(letter, 'function', 'code', f'b9{ord(letter):02x}000000e900000000', binding='local')
        parts['relocations'].append(dict(section=letter, offset=6, kind='call', symbol='putchar'))
        parts[key].append(dict(function=letter, **({'priority': int(priority)} if priority else {})))
if local:
    define('cell', 'thread_local', 'thread_data', '07000000')
if local == 'read':
    parts['symbols'].append(dict(name=name + '_cell', kind='function'))
    parts['tls_accessors'].append(dict(function=name + '_cell', variable='cell'))
    exports.append(name + '_cell')
print(json.dumps(dict(schema='downhaul.object.v1', arch='x86_64', exports=[dict(symbol=it) for it in exports],
                      imports=[dict(symbol='putchar', library='msvcrt.dll')], **parts)))
END
}

# loader: writes loader.exe. For each DLL that it is given it prints a line: the name, what loading prints, the
# thread-local if one_cell reaches it, a dash, and what unloading prints. A thread comes and goes in between.
loader() {
  cat >loader.c <<'END'
#include "check.h"
static DWORD WINAPI idle(void *unused) { return 0; }
int main(int argc, char **argv) {
  while (*++argv) {
    printf("%s ", *argv);
    HMODULE dll = LoadLibraryA(*argv);
    CHECK(dll && CALL(dll, "one") == 0);
    int *(*cell)(void) = (void *)GetProcAddress(dll, "one_cell");
    if (cell) printf("%d", *cell());
    WaitForSingleObject(CreateThread(0, 0, idle, 0, 0, 0), INFINITE);
    putchar('-');
    CHECK(FreeLibrary(dll));
    putchar('\n');
  }
}
END
  x86_64-w64-mingw32-gcc loader.c -o loader.exe
}
