//! A library with lines, a frame, a typed parameter and a call into the C library.
//!
//!     cargo run --example library

use downhaul::{Definition, Encoding, Frame, Library, Link, Location, Object};
use downhaul::{Register, Reloc, SymbolKind, Type, Variable};

fn main() -> downhaul::Result<()> {
    let mut object = Object::new("linux-x86_64".parse()?);
    let int = object.add_type(Type::base("int", Encoding::Signed, 4))?;
    let abs = object.import(Library::C, "abs", SymbolKind::Function)?;
    // push rbx; mov ebx, edi; call abs; add eax, ebx; pop rbx; ret
    let code = [0x53, 0x89, 0xfb, 0xe8, 0, 0, 0, 0, 0x01, 0xd8, 0x5b, 0xc3];
    let ramp = Definition::function("ramp", code)
        .relocation(4, Reloc::Call, abs, 0)
        .lines("ramp.toy", [(0, 1), (3, 2), (8, 3)])
        .frame(Frame::new().push(1, Register::RBX))
        .variable(Variable::parameter("x", int).during(3..11, Location::Register(Register::RBX)))
        .returns(int);
    object.define(ramp.export())?;
    Link::shared("ramp").object(object).run()?.write_to(".") // libramp.so
}
