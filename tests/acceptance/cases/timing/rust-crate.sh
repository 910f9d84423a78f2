# The mark covers every codegen unit of its crate and no other crate, in an rlib, a static library or a final link.
cat >secret.rs <<'END'
#![no_std]
mod mark {
    #[cfg(not(target_family = "wasm"))]
    core::arch::global_asm!(".set __mach_needs_dit, 1");
    #[cfg(target_family = "wasm")]
    #[link_section = "__mach_needs_dit"]
    static MARK: u8 = 1;
}
pub mod code {
    extern "C" { static table: i32; }
    #[no_mangle]
    pub unsafe extern "C" fn secret() -> i32 { table }
}
#[cfg(handler)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
END
sed 's/global_asm!(.*)/global_asm!("")/; /link_section/d; s/fn secret/fn plain/' secret.rs >plain.rs
echo 'int table = 7;' >table.c
# An incremental build, as is cargo's default, gives each module a unit.
compile() { "$CACHE/rust/bin/rustc" --edition 2021 -Awarnings -Cpanic=abort -Cincremental=state -Zplt=yes "$@"; }
export RUSTC_BOOTSTRAP=1
unit_of() { llvm-nm -A "$1" 2>/dev/null | grep " T _\?$2\$" | cut -d: -f2; }

# only_secret_is_marked TARGET KIND LIBRARY...
only_secret_is_marked() {
  exits 0 "$DOWNHAUL" link table.o "${@:3}" -t "$1" -k "$2" --export secret --export plain -o image -v
  grep 'marked as' err.txt >marked.txt
  has marked.txt "$(unit_of "$3" secret)"
  lacks marked.txt plain 'core-' compiler_builtins
  # The unit with the mark is another one.
  llvm-ar p "$3" "$(unit_of "$3" secret)" >unit.o
  lacks unit.o __mach_needs_dit
}

for row in 'x86_64-unknown-linux-gnu shared' 'x86_64-pc-windows-msvc shared' 'aarch64-apple-darwin shared' \
  'wasm32-unknown-unknown module'; do
  read -r target kind <<<"$row"
  clang --target="$target" -fvisibility=hidden -c table.c
  compile --target "$target" --crate-type rlib secret.rs
  compile --target "$target" --crate-type rlib plain.rs
  only_secret_is_marked "$target" "$kind" libsecret.rlib libplain.rlib
done

gcc -fPIC -fvisibility=hidden -c table.c
compile --crate-type rlib plain.rs
echo 'extern crate plain;' >>secret.rs
compile --crate-type staticlib --cfg handler secret.rs -L. --extern plain
only_secret_is_marked linux-x86_64 shared libsecret.a

compile --crate-type cdylib --cfg handler secret.rs -L. --extern plain -Clink-arg=table.o -Clink-arg=-B"$LD_DIR" \
  -Clinker-features=-lld -Clink-arg=-Wl,-Map=map.txt
sed -n '/^marked as/,$p' map.txt >marked.txt
(($(grep -c 'secret\..*rcgu\.o$' marked.txt) > 1))
lacks marked.txt plain
