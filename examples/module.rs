//! A wasm module with an import, a variable, lines and a typed parameter.
//!
//!     cargo run --example module
//!     node -e 'WebAssembly.instantiate(fs.readFileSync("tally.wasm"), {host: {show: console.log}})
//!       .then(({instance}) => instance.exports.add(2))'

use downhaul::ValueType::I32;
use downhaul::{Definition, Encoding, Kind, Library, Link, Location, Object, Reloc, SymbolKind, Type, Variable};

fn main() -> downhaul::Result<()> {
    let mut object = Object::new("freestanding-wasm32".parse()?);
    let int = object.add_type(Type::base("int", Encoding::Signed, 4))?;
    let show = object.import(Library::Named("host".into()), "show", SymbolKind::Function)?;
    object.set_signature(show, &[I32], &[])?;
    let total = object.define(Definition::data("total", 40u32.to_le_bytes()).ty(int))?;
    // No locals; i32.const total; i32.load; local.get 0; i32.add; call show; end
    let body = [0, 0x41, 0, 0, 0, 0, 0, 0x28, 2, 0, 0x20, 0, 0x6a, 0x10, 0, 0, 0, 0, 0, 0x0b];
    let add = Definition::function("add", body)
        .signature(&[I32], &[])
        .relocation(2, Reloc::I32Const, total, 0)
        .relocation(14, Reloc::Call, show, 0)
        .lines("tally.toy", [(0, 1), (1, 2), (13, 3)])
        .variable(Variable::parameter("amount", int).at(Location::Local(0)))
        .returns(None);
    object.define(add.export())?;
    Link::named("tally", Kind::Module).object(object).run()?.write_to(".")
}
