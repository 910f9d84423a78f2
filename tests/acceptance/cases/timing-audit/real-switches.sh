# Lua's switches and computed gotos are not taken for calls through pointers, and Microsoft's tables in code are not decoded.
source "$ACCEPTANCE/support/timing.bash"
for cc in x86_64-linux-gnu-gcc aarch64-linux-gnu-gcc riscv64-linux-gnu-gcc; do
  $cc -O2 -fPIC -U__ELF__ -c "$(lua_source)/lvm.c"
  exits 0 "$DOWNHAUL" link lvm.o -t "linux-${cc%%-*}" -k shared -o lib.so --no-gc-sections --needs-dit lvm.o --timing-report report.json
  lacks err.txt decoded
  hazards 'select(.kind == "indirect") | .function' ''
done
exits 0 "$LD_MSVC" /dll /noentry /opt:noref /force:unresolved /nodefaultlib /out:sodium.dll '/needs-dit:*' /timing-report:report.json \
  "/wholearchive:$(crate_source libsodium-sys 0.2.7)/msvc/x64/Release/v142/libsodium.lib"
json report.json .undecoded null
hazards 'select(.kind == "instruction") | .instruction' div
