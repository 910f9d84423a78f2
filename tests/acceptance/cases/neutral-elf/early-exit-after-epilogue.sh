# A return that is reached before the prologue, and lies after the epilogue, unwinds with no frame.
source "$ACCEPTANCE/support/neutral.bash"
# test edi, edi; je 9; push rbx; mov eax, edi; pop rbx; ret; 9: xor eax, eax; ret
cat >early.json <<'END'
{"schema": "downhaul.object.v1", "arch": "x86_64",
 "sections": [{"name": "code", "kind": "code", "bytes": "85ff74055389f85bc331c0c3"}],
 "symbols": [{"name": "run", "kind": "function", "section": "code", "size": 12}], "exports": [{"symbol": "run"}],
 "frames": [{"function": "run", "prologue": [{"end": 5, "op": "save", "registers": ["rbx"], "cfa_offset": -16, "grow": 8}]}]}
END
"$DOWNHAUL" link early.json -o libearly.so -t linux-x86_64 -k shared
echo 'int run(int); int main(void) { return run(0); }' >client.c
gcc -g client.c libearly.so -Wl,-rpath,"$PWD" -o client
same "$(every_step x86_64 ./client run)" run
