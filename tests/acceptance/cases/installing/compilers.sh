# The manual's lines for gcc, clang and cargo link with downhaul, and each link that it makes has its dialect.
source "$ACCEPTANCE/support/installing.bash"
as_installed
echo 'int main(void) { return 42; }' >main.c
for compiler in gcc clang; do
  follow "$compiler "
  ours main
  exits 42 ./main
  rm main
done

mkdir src
printf '[package]\nname = "hello"\nedition = "2024"\n[workspace]\n' >Cargo.toml
echo 'fn main() { std::process::exit(42) }' >src/main.rs
export CARGO_TARGET_DIR=target
follow RUSTFLAGS=
ours target/debug/hello
exits 42 target/debug/hello

for pair in 'ld:GNU ld' 'ld64:ld64' 'wasm-ld:wasm-ld' 'downhaul-link:link\.exe'; do
  exits 0 "$LINKERS/${pair%:*}" --help
  has out.txt "what they mean to .*${pair#*:}"
done
