# On Windows, MinGW's C++ personality reads a neutral frame's call-site table, runs its clean-up and lets the exception go on.
source "$ACCEPTANCE/support/pe.bash"
# push rbx; sub rsp, 32; call rcx; nop; add rsp, 32; pop rbx; ret
# 14: mov rbx, rax; call cleanup; mov rcx, rbx; call _Unwind_Resume; int3
# The table sends the call at 5 to 14, and gives the rest no landing pad.
cat >through.json <<'END'
{"schema": "downhaul.object.v1", "arch": "x86_64",
 "sections": [{"name": "code", "kind": "code", "bytes": "534883ec20ffd1904883c4205bc34889c3e8000000004889d9e800000000cc"},
              {"name": "table", "kind": "rodata", "bytes": "ffff010805020e00110e0000"}],
 "symbols": [{"name": "through", "kind": "function", "section": "code", "size": 31},
             {"name": "table", "kind": "data", "binding": "local", "section": "table", "size": 12},
             {"name": "cleanup", "kind": "function"}, {"name": "_Unwind_Resume", "kind": "function"},
             {"name": "__gxx_personality_seh0", "kind": "function"}],
 "relocations": [{"section": "code", "offset": 18, "kind": "call", "symbol": "cleanup"},
                 {"section": "code", "offset": 26, "kind": "call", "symbol": "_Unwind_Resume"}],
 "frames": [{"function": "through", "personality": "__gxx_personality_seh0", "lsda": "table",
             "prologue": [{"end": 1, "op": "save", "registers": ["rbx"], "cfa_offset": -16, "grow": 8},
                          {"end": 5, "op": "grow", "bytes": 32}]}]}
END
cat >client.cpp <<'END'
#include <stdio.h>
extern "C" void through(void (*)());
extern "C" void cleanup() { printf("cleaned, "); }
int main() {
  try { through([] { throw 5; }); } catch (int value) { printf("caught %d\n", value); }
}
END
"$DOWNHAUL" link through.json -o through.obj -t windows-x86_64 --env gnu -k object
x86_64-w64-mingw32-g++ -static client.cpp through.obj -o client.exe
prints 'cleaned, caught 5' client.exe
mingw_gxx -static client.cpp through.json -Wl,--gc-sections -o client.exe
prints 'cleaned, caught 5' client.exe
