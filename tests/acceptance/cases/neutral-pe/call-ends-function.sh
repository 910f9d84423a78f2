# On Windows an exception passes a neutral function whose last instruction is a call. Where other code follows it at once, the link is refused.
source "$ACCEPTANCE/support/pe.bash"
cat >client.cpp <<'END'
#include <stdio.h>
extern "C" void give_up(void (*)());
int main() {
  try { give_up([] { throw 5; }); } catch (int value) { printf("caught %d\n", value); }
}
END

# push rbx; sub rsp, 32; call rcx
cat >last.json <<'END'
{"schema": "downhaul.object.v1", "arch": "x86_64",
 "sections": [{"name": "code", "kind": "code", "bytes": "534883ec20ffd1"}],
 "symbols": [{"name": "give_up", "kind": "function", "section": "code", "size": 7}], "exports": [{"symbol": "give_up"}],
 "frames": [{"function": "give_up", "prologue": [{"end": 1, "op": "save", "registers": ["rbx"], "cfa_offset": -16, "grow": 8},
                                                 {"end": 5, "op": "grow", "bytes": 32}]}]}
END
link() { "$DOWNHAUL" link "$1" -o last.dll -t windows-x86_64 --env gnu -k shared --interface last.lib; }
link last.json
x86_64-w64-mingw32-g++ -static client.cpp last.lib -o client.exe
prints 'caught 5' client.exe

# followed_by PADDING: a second function lies in the section.
followed_by() {
  jq --arg gap "$1" '.sections[0].bytes += $gap + "c3" |
    .symbols += [{name: "next", kind: "function", section: "code", offset: (7 + ($gap | length) / 2), size: 1}]' last.json >two.json
}
followed_by 90
link two.json
prints 'caught 5' client.exe
followed_by ''
refuses link two.json
has err.txt give_up 'ends with a call'
