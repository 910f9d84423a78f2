# downhaul links itself under rustc, and the result passes elf-real.
# Those cases use g++, clang, lldb, llvm-nm, gdb, go, crate_source and python3.11d-config.
# The build is apart from the one under test, and unoptimised, which is quicker to make.
cargo rustc --quiet --locked --manifest-path "$ACCEPTANCE/../../Cargo.toml" --target-dir "$BUILD_FOLDER/self-link" \
  --config 'profile.dev.package."*".opt-level=0' --bin downhaul -- -Clinker-features=-lld -Clink-arg=-B"$LD_DIR"
cp "$BUILD_FOLDER/self-link/debug/downhaul" .
readelf -p .comment downhaul >comment.txt
has comment.txt 'downhaul [0-9]+\.[0-9]+'
lacks comment.txt LLD

for case in "$ACCEPTANCE"/cases/elf-real/*.sh; do
  echo "$case"
  (cd "$(mktemp -d -p .)" && "$ACCEPTANCE/run-case" ../downhaul "$case")
done
