# Optimised zlib and Rust, lifted from DWARF, have the same lines and inlined calls in a PDB as in DWARF.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/codeview.bash"
# compare NAME OBJECT...: links the objects' neutral forms with each kind of debug information, as NAME.dll and dwarf.dll.
compare() {
  lift_all "${@:2}"
  "$DOWNHAUL" link lifted/*.json -t windows-x86_64 -k static --codeview -o codeview.lib
  "$DOWNHAUL" link lifted/*.json -t windows-x86_64 -k static -o dwarf.lib
  local flags=(/dll /noentry /machine:x64 /force:unresolved /lldmingw /opt:noref)
  lld-link "${flags[@]}" /debug:full /wholearchive:codeview.lib "/out:$1.dll" 2>warnings.txt
  lld-link "${flags[@]}" /debug:dwarf /wholearchive:dwarf.lib /out:dwarf.dll 2>>warnings.txt
  pdb-check "$1.dll"
  same_frames dwarf.dll "$1.dll"
}
compare zlib "$(zlib_from mingw x86_64-w64-mingw32-gcc)"/*.o
in_lldb zlib.dll 'image lookup -vn inflate' 'type lookup inflate_state'
has lldb.txt 'name = "strm", type = "z_stream_s \*".*RCX' 'inflate_mode mode;'

cat >shapes.rs <<'END'
pub enum Shape { Dot, Circle { radius: u32 } }
#[no_mangle] pub fn total(shapes: &[Shape], names: Vec<String>) -> Option<u32> {
    shapes.iter().zip(names).map(|(shape, name)| match shape { Shape::Dot => name.len() as u32, Shape::Circle { radius } => *radius }).max()
}
END
rustc -g -O -Cpanic=abort --crate-type lib --emit obj shapes.rs
compare shapes shapes.o -- --to windows-x86_64
in_lldb shapes.dll 'type lookup shapes::Shape' 'image lookup -vn shapes::total'
tr -s ' \n' ' ' <lldb.txt >values.txt
has values.txt 'Tag\$ tag;.*Circle\$ Circle;' 'name = "names"'
