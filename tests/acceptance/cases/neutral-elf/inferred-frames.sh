# Given only the prologues of clang's optimised Lua, downhaul infers unwind tables that agree with clang's at every instruction.
lua=$(lua_source)
compile() {
  local file
  for file in "$lua"/*.c; do clang -O2 -fPIC -fasynchronous-unwind-tables "$@" -c "$file"; done
  ld.lld -shared ./*.o -o lua.so
}
for arch in x86_64 aarch64 riscv64; do
  for pointer in omit no-omit; do
    built=$(cached "lua-frames-$arch-$pointer" compile --target=$arch-linux-gnu -f$pointer-frame-pointer)
    python3 "$ACCEPTANCE/support/compare-frames" "$DOWNHAUL" $arch "$built/lua.so" >compared.txt
    has compared.txt '^[0-9]{3} compared, 0 refused, 0 wrong$'
  done
done
