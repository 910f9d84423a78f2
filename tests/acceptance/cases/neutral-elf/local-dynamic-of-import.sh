# A local-dynamic access to another library's thread-local reaches that variable.
echo '__thread int before = 1, theirs = 42;' >other.c
gcc -shared -fPIC other.c -o libother.so
cat >client.c <<'END'
int printf(const char *, ...), *theirs_address(void); int main(void) { printf("%d\n", *theirs_address()); }
END
for model in general_dynamic local_dynamic; do
  echo "model $model" >&2
  cat >reach.json <<END
{"schema": "downhaul.object.v1", "arch": "x86_64",
 "sections": [{"name": "own", "kind": "thread_data", "bytes": "07000000"}],
 "symbols": [{"name": "ours", "kind": "thread_local", "section": "own", "size": 4}, {"name": "theirs", "kind": "thread_local"},
             {"name": "theirs_address", "kind": "function"}],
 "imports": [{"symbol": "theirs", "library": "libother.so"}],
 "tls_accessors": [{"function": "theirs_address", "variable": "theirs", "model": "$model"}],
 "exports": [{"symbol": "theirs_address"}, {"symbol": "ours"}]}
END
  "$DOWNHAUL" link reach.json -o libreach.so -t linux-x86_64 -k shared --tls any
  gcc client.c libreach.so -Wl,-rpath-link,. -o client
  same "$(LD_LIBRARY_PATH=. ./client)" 42
done
