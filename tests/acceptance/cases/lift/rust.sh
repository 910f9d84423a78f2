# rustc's objects, lifted, unwind through a panic and keep their variables; those for other systems lift and lower.
source "$ACCEPTANCE/support/lift.bash"
cat >main.rs <<'END'
use std::{cell::Cell, collections::BTreeMap};
thread_local!(static DROPS: Cell<u32> = const { Cell::new(0) });
struct Guard;
impl Drop for Guard { fn drop(&mut self) { DROPS.set(DROPS.get() + 1) } }
#[derive(Debug)]
enum Shape { Dot, Line(u32), Named(String) }
#[inline(never)]
fn weigh(shapes: &BTreeMap<u8, Shape>) -> usize {
    let _guard = Guard;
    shapes.values().map(|it| match it { Shape::Dot => panic!("{it:?}"), Shape::Line(n) => *n as usize, Shape::Named(s) => s.len() }).sum()
}
fn main() {
    let mut shapes = BTreeMap::from([(1, Shape::Line(38)), (2, Shape::Named("four".into()))]);
    let weight = weigh(&shapes);
    shapes.insert(3, Shape::Dot);
    println!("{weight} {} {}", std::panic::catch_unwind(|| weigh(&shapes)).is_err(), DROPS.get());
}
END
# A linker that lifts each of the crate's objects first, and makes the program both ways.
cat >linker <<'END'
#!/usr/bin/env bash
set -e
native=() lifted=()
for arg; do
  [[ $arg != -fuse-ld=* && $arg != -B* ]] || continue
  native+=("$arg")
  if [[ $arg == *.rcgu.o ]]; then "$DOWNHAUL" lift "$arg" -o "$arg.json"; lifted+=("$arg.json"); else lifted+=("$arg"); fi
done
gcc -B"$LD_DIR" "${native[@]}" -o native
gcc -B"$LD_DIR" "${lifted[@]}"
END
chmod +x linker
for level in 0 2; do
  rustc --edition 2021 -g -Copt-level=$level -Ccodegen-units=2 -Cprefer-dynamic -Crpath -Clinker="$PWD/linker" -Clinker-flavor=gcc main.rs
  ./main >out.txt 2>panic.txt
  same "$(<out.txt)" '42 true 2'
  keeps_variables native main
done

rust_cdylib x86_64-pc-windows-msvc true --emit obj=windows-x86_64.o -O
rust_cdylib aarch64-apple-darwin true --emit obj=darwin-aarch64.o -O
for target in windows-x86_64 darwin-aarch64; do
  lift_all $target.o
  "$DOWNHAUL" link lifted/$target.json -t $target -k object -o again.o
  diff <(llvm-nm -gj --defined-only $target.o) <(llvm-nm -gj --defined-only again.o) >&2
done
