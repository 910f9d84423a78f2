//! Divides `.pdata` into its entries, so that each is kept exactly when its function is.
//!
//! Compilers tie an entry to its function in several ways, or not at all, but its first relocation always names the
//! function. `dwarf/frame/windows` explains the entries and their unwind codes.

use super::LE;
use super::object::{Entry, Object};
use super::sections::{Class, Relocation};
use crate::dwarf::frame::windows;
use crate::lowering::link::report::damaged;
use crate::model::error::Result;
use crate::model::target::Arch;

/// An entry of the function table.
pub struct Frame<'a> {
    pub relocations: &'a [Relocation],
    /// The `.pdata` section that holds it, and its offset there.
    pub atom: u32,
    pub offset: u32,
    /// The section that holds the function and so keeps the entry live, and the index of that section's next entry.
    pub owner: u32,
    pub next: u32,
}

pub fn divide(object: &mut Object<'_>, index: usize, arch: Arch) -> Result<()> {
    let (atom, size) = (&object.atoms[index], windows::entry_size(arch));
    if atom.class != Class::Frames {
        return Ok(());
    }
    let (bytes, offset) = (atom.bytes, |relocation: &Relocation| relocation.virtual_address.get(LE));
    let mut last = None;
    for relocations in atom.relocations.chunk_by(|a, b| offset(a) / size == offset(b) / size) {
        let start = offset(&relocations[0]) / size * size;
        let is_whole = bytes.len() as u64 >= u64::from(start) + u64::from(size) && last.replace(start) < Some(start);
        let function = relocations.iter().find(|relocation| offset(relocation) == start).filter(|_| is_whole);
        let function = function.ok_or_else(|| damaged(object.file, "an entry of .pdata names no function"))?;
        // An entry for another object's function stays for as long as the `.pdata` section that holds it.
        let owner = match object.own_entry(function.symbol_table_index.get(LE)) {
            Entry::Local { atom, .. } => atom,
            _ => index as u32,
        };
        let next = std::mem::replace(&mut object.atoms[owner as usize].first_frame, object.frames.len() as u32);
        object.frames.push(Frame { relocations, atom: index as u32, offset: start, owner, next });
    }
    Ok(())
}
