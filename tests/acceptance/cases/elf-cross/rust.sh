# A Rust program for AArch64, on std, keeps thread-locals apart, unwinds a panic, and finds its own lines.
source "$ACCEPTANCE/support/cross.bash"
arch=aarch64
cat >main.rs <<'E2'
thread_local!(static COUNT: std::cell::Cell<u32> = const { std::cell::Cell::new(40) });
fn main() {
    COUNT.set(42);
    let failed = std::thread::spawn(|| assert_eq!(COUNT.get(), 42)).join().is_err();
    print!("{failed} {}", COUNT.get());
}
E2
"$CACHE/rust-arm/bin/rustc" --target aarch64-unknown-linux-gnu -g -Clinker=aarch64-linux-gnu-gcc \
  -Clink-arg=-B"$LD_DIR" main.rs
RUST_BACKTRACE=1 exits 0 eval 'emulated ./main 2>trace.txt'
same "$(<out.txt)" 'true 42'
has trace.txt ' at .*main\.rs:4:[0-9]+$'
