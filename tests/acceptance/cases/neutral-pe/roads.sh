# Imports, exports and lines survive -k object, -k static and both dialects, with no import library; dropped code has no DWARF.
source "$ACCEPTANCE/support/pe.bash"
# size: mov ecx, -42; jmp abs     found: whether the slot of _timezone is filled
cat >lib.json <<'END'
{"schema": "downhaul.object.v1", "arch": "x86_64",
 "sections": [{"name": "size", "kind": "code", "bytes": "b9d6ffffffe900000000"},
              {"name": "found", "kind": "code", "bytes": "488b05000000004885c00f95c00fb6c0c3"},
              {"name": "spare", "kind": "code", "bytes": "e900000000"}],
 "symbols": [{"name": "size", "kind": "function", "section": "size", "size": 10},
             {"name": "found", "kind": "function", "section": "found", "size": 17},
             {"name": "spare", "kind": "function", "section": "spare", "size": 5},
             {"name": "abs", "kind": "function"}, {"name": "_timezone", "kind": "data", "binding": "weak"},
             {"name": "gone", "kind": "function"}],
 "relocations": [{"section": "size", "offset": 6, "kind": "call", "symbol": "abs"},
                 {"section": "found", "offset": 3, "kind": "got_load", "symbol": "_timezone"},
                 {"section": "spare", "offset": 1, "kind": "call", "symbol": "gone"}],
 "imports": [{"symbol": "abs", "library": "c"}, {"symbol": "_timezone", "library": "msvcrt.dll"}, {"symbol": "gone", "library": "gone.dll"}],
 "exports": [{"symbol": "size", "name": "answer", "ordinal": 5}, {"symbol": "found"}],
 "lines": [{"function": "size", "file": "lib.toy", "rows": [{"offset": 0, "line": 3}]},
           {"function": "spare", "file": "lib.toy", "rows": [{"offset": 0, "line": 9}]}]}
END
link() { "$DOWNHAUL" link -t windows-x86_64 "$@"; }
link lib.json -k object -o lib.obj
link lib.json -k static -o lib.a
for road in json obj a; do
  link lib.$road -k shared --keep size -o own-$road.dll
  "$LD_MSVC" /dll /noentry lib.$road /include:size /debug:dwarf /opt:ref /out:link-$road.dll
  "$LD_GNU" -m i386pep -shared -u size lib.$road --gc-sections -o gnu-$road.dll
done
for dll in *.dll; do
  same "$(exported "$dll")" 'answer found'
  same "$(source_of "$dll" answer)" 'size lib.toy:3'
  [[ $dll == gnu* ]] && c=msvcrt || c=ucrtbase
  same "$(imported "$dll" | sort | xargs)" "msvcrt.dll:_timezone $c.dll:abs"
  if [[ $dll == *json* ]]; then lacks "$dll" spare; fi
done
cat >main.c <<'END'
#include "check.h"
int main(int argc, char **argv) {
  while (*++argv) CHECK(CALL(LoadLibraryA(*argv), ORDINAL(5)) == 42 && CALL(LoadLibraryA(*argv), "found") == 1);
  return ok();
}
END
x86_64-w64-mingw32-gcc main.c -o main.exe
prints ok main.exe ./*.dll

# With no machine named, it is the object's.
echo '{"schema": "downhaul.object.v1", "arch": "aarch64", "sections": [{"name": "code", "kind": "code", "bytes": "c0035fd6"}],
 "symbols": [{"name": "f", "kind": "function", "section": "code", "size": 4}], "exports": [{"symbol": "f"}],
 "constructors": [{"function": "f"}], "destructors": [{"function": "f"}]}' >arm.json
"$LD_MSVC" /dll /noentry arm.json /out:arm.image
well_formed arm.image
llvm-readobj --file-headers arm.image >headers.txt
has headers.txt MACHINE_ARM64 'TLSTableSize: 0x28'

# Only a native object makes link.exe's dialect ask for a runtime's entry point.
for road in json obj a; do
  "$LD_MSVC" /dll lib.$road /include:size /debug:dwarf /opt:ref /out:link-$road.dll /noentry
  mv link-$road.dll expected.image
  "$LD_MSVC" /dll lib.$road /include:size /debug:dwarf /opt:ref /out:link-$road.dll
  cmp expected.image link-$road.dll
done
echo 'int native;' >native.c
msvc_cc native.c
refuses "$LD_MSVC" /dll lib.json native.obj /out:mixed.image
has err.txt _DllMainCRTStartup
