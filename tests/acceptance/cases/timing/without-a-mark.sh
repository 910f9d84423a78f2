# --require-timing-mode warns when nothing is marked, as after strip has taken the mark from an archive.
source "$ACCEPTANCE/support/neutral.bash"
timing_objects gcc -fPIC
ar rcs libsecret.a marked.o
exits 0 "$LD_GNU" -shared cells.o -u secret libsecret.a --require-timing-mode -o lib.so
same "$(cat err.txt)" ''
strip --strip-unneeded libsecret.a
exits 0 "$LD_GNU" -shared cells.o -u secret libsecret.a --require-timing-mode -o lib.so
has err.txt 'warning: .*no object in the link is marked'

for row in 'x86_64 windows shared' 'aarch64 darwin shared' 'wasm32 freestanding module'; do
  read -r arch system kind <<<"$row"
  for is_marked in false true; do
    echo "{\"schema\": \"downhaul.object.v1\", \"arch\": \"$arch\", \"needs_dit\": $is_marked}" >in.json
    exits 0 "$DOWNHAUL" link in.json -t "$system-$arch" -k "$kind" -o image --require-timing-mode
    if $is_marked; then lacks err.txt marked; else has err.txt 'warning: .*no object in the link is marked'; fi
  done
done
