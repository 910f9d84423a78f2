//! A program that greets, made with no start file and no C library on disk.
//!
//!     cargo run --example program && ./hello

use downhaul::{Definition, Frame, Library, Link, Object, Reloc, SymbolKind};

fn main() -> downhaul::Result<()> {
    let mut object = Object::new("linux-x86_64-gnu".parse()?);
    let puts = object.import(Library::C, "puts", SymbolKind::Function)?;
    let greeting = object.define(Definition::read_only("greeting", *b"hello\0"))?;
    // push rax; lea rdi, [greeting]; call puts; xor eax, eax; pop rcx; ret
    let code = [0x50, 0x48, 0x8d, 0x3d, 0, 0, 0, 0, 0xe8, 0, 0, 0, 0, 0x31, 0xc0, 0x59, 0xc3];
    let main = Definition::function("main", code)
        .relocation(4, Reloc::Pc32, greeting, 0)
        .relocation(9, Reloc::Call, puts, 0)
        .frame(Frame::new().grow(1, 8));
    object.define(main)?;
    Link::executable("hello").object(object).run()?.write_to(".") // ./hello
}
