# rustc's own line gives a Rust cdylib a PDB, with its visualiser, in which dbghelp and lldb find its frames and types and std's.
source "$ACCEPTANCE/support/pdb.bash"
rust_runtime
cat >ledger.rs <<'END'
#![debugger_visualizer(natvis_file = "ledger.natvis")] pub struct Entry { pub amount: u64, pub tags: Vec<String> }
#[no_mangle]
pub static LIMITS: [u16; 2] = [404, 505];
#[inline(never)]
fn audit<T>(entry: &T, report: extern "C" fn(i32) -> i32) -> i32 {
    std::hint::black_box(entry);
    report(2) + 1
}
#[no_mangle]
pub extern "C" fn post(report: extern "C" fn(i32) -> i32) -> i32 {
    let entry = Entry { amount: 7, tags: vec![format!("{:p}", &report)] };
    audit(&entry, report) + 1
}
END
echo '<AutoVisualizer><Type Name="ledger::Entry"/></AutoVisualizer>' >ledger.natvis
echo '#include "stack.h"
  int post(int (*)(int)); int main(void) { CHECK(post(stack) == 2); return ok(); }' >main.c
for level in 0 3; do
  "$CACHE/rust/bin/rustc" -g --edition 2021 --crate-type cdylib --target x86_64-pc-windows-msvc -Copt-level=$level \
    -Clinker="$LD_MSVC" -Clinker-flavor=msvc -L. ledger.rs
  pdb-check ledger.dll
  same "$(pdb_named ledger.dll)" ledger.pdb
  has ledger.pdb '<Type Name="ledger::Entry"/>'
  x86_64-w64-mingw32-gcc main.c ledger.dll.lib -ldbghelp -o main.exe
  under_wine wine main.exe
  has out.txt '^ledger::audit<ledger::Entry> ledger.rs:7$' '^ledger::post ledger.rs:12$' '^ok$'
  debugger ledger.dll 'breakpoint set -f ledger.rs -l 7' 'type lookup ledger::Entry' 'breakpoint set -r alloc::fmt::format::format_inner'
  has lldb.txt 'Breakpoint 1: .*audit.* at ledger.rs:7' 'amount;' 'Vec<.*String.*> tags;' 'Breakpoint 2: .*format_inner.*\.rs:[1-9]'
done
