# Over all of libsodium and a libc, on each architecture, the report has the hazards that LLVM's disassembly has, and no other.
source "$ACCEPTANCE/support/timing.bash"
audit=(--needs-dit '*.a' --timing-report report.json --allow-multiple-definition -o out --whole-archive)
for arch in x86_64 aarch64 riscv64; do
  archives=("$(sodium $arch-linux-gnu)" "$($arch-linux-gnu-gcc -print-file-name=libc.a)")
  "$LD_GNU" -static --defsym={_init,_fini,_start,_DYNAMIC}=0 --unresolved-symbols=ignore-all "${audit[@]}" "${archives[@]}"
  agrees_with_llvm "${archives[@]}"
done
archives=("$(sodium wasm32-wasi)" "$(clang --target=wasm32-wasi -print-file-name=libc.a)")
"$LD_WASM" --no-entry --no-gc-sections --allow-undefined "${audit[@]}" "${archives[@]}"
agrees_with_llvm "${archives[@]}"
