//! Applies relocations, as the rows in `machine.rs` describe them: `Image::apply` has the arithmetic.

use super::constants::{self, Cure};
use crate::dwarf::tombstone::tombstone;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::report::damaged;
use crate::lowering::pe::layout::image::Image;
use crate::lowering::pe::machine::{Base, Row, Shape};
use crate::lowering::pe::read::LE;
use crate::lowering::pe::read::object::Entry;
use crate::lowering::pe::read::sections::{Class, Relocation};
use crate::lowering::pe::symbols::program::{Symbol, is_mingw};
use crate::lowering::pe::symbols::sites;
use crate::model::error::{Error, Result, problem};
use crate::model::field::aarch64::{low12_of, page};
use crate::model::field::{Field, Misfit};
use crate::model::names::text;

#[inline(always)]
fn store(row: &Row, bytes: &mut [u8], at: u64, value: u64, is_checked: bool) -> Result<(), Misfit> {
    match row.shape {
        Shape::Word(field) if !is_checked || field.reaches(value) => Field::signed(4).write_truncated(bytes, at, value),
        Shape::Long => Field::BITS64.write_truncated(bytes, at, value),
        Shape::Word(field) | Shape::Branch(field) | Shape::Bits(field, _) if is_checked => {
            field.write(bytes, at, value)
        }
        Shape::Word(field) | Shape::Branch(field) | Shape::Bits(field, _) => field.write_truncated(bytes, at, value),
        Shape::Low12 => low12_of(bytes, at)?.write(bytes, at, value),
        Shape::Nothing => Ok(()),
    }
}

/// Why a relocation was not applied.
enum Fault {
    UnknownType,
    Misfit(Misfit),
    Dropped,
    /// A relative relocation names an absolute symbol, and the image may be loaded anywhere.
    Constant,
    /// The relocation treats an ordinary variable as thread-local, or the other way round.
    ThreadLocal,
}

impl From<Misfit> for Fault {
    fn from(misfit: Misfit) -> Self {
        Self::Misfit(misfit)
    }
}

impl Image<'_, '_> {
    /// Relocates an input section's bytes, which lie at `address`.
    pub fn relocate(&self, id: AtomId, bytes: &mut [u8], address: u64) -> Result<()> {
        let (program, object, atom) = (self.program, self.program.object(id), self.program.atom(id));
        if atom.class == Class::Debug {
            let tombstone = tombstone(atom.stem(), self.base == 0);
            for relocation in atom.relocations {
                match self.apply(id, relocation, program.own_target(object, relocation), bytes, address, false) {
                    Ok(()) => {}
                    Err(Fault::Dropped) => self.bury(relocation, bytes, tombstone),
                    Err(fault) => return Err(self.refusal(id, relocation, fault)),
                }
            }
            return Ok(());
        }
        for relocation in atom.relocations {
            let target = program.target(object, relocation);
            let applied = match target {
                Symbol::Absolute(value) => self.apply_constant(id, relocation, value, bytes, address),
                _ => self.apply(id, relocation, target, bytes, address, true),
            };
            match applied {
                Ok(()) => {}
                // GCC puts an inline function's jump tables with the object's other constants, so they outlive a
                // discarded copy of the function.
                Err(Fault::Dropped) if is_mingw(program.plan) && target.atom().is_some() => {}
                Err(fault) => return Err(self.refusal(id, relocation, fault)),
            }
        }
        Ok(())
    }

    /// Applies a relocation to a copy of a section of CodeView. Gives false if its target is not in the image.
    #[inline]
    pub fn relocate_codeview(
        &self,
        id: AtomId,
        relocation: &Relocation,
        target: Symbol,
        bytes: &mut [u8],
    ) -> Result<bool> {
        match self.apply(id, relocation, target, bytes, 0, false) {
            Ok(()) => Ok(true),
            Err(Fault::Dropped) if self.program.object(id).entry(relocation) != Entry::Nothing => Ok(false),
            Err(fault) => Err(self.refusal(id, relocation, fault)),
        }
    }

    #[inline(always)]
    fn apply(
        &self,
        atom: AtomId,
        relocation: &Relocation,
        target: Symbol,
        bytes: &mut [u8],
        address: u64,
        is_checked: bool,
    ) -> Result<(), Fault> {
        let row = self.program.machine.row(relocation.typ.get(LE)).ok_or(Fault::UnknownType)?;
        let at = u64::from(relocation.virtual_address.get(LE));
        let (addend, place) = (row.addend(bytes, at)?, address + at);
        let Some((section, to)) = self.locate(target, addend) else {
            return if matches!(row.shape, Shape::Nothing) { Ok(()) } else { Err(Fault::Dropped) };
        };
        if is_checked
            && section.is_some_and(|it| it.is_thread_local) != (row.base == Base::Section)
            && self.is_mismatch(atom, relocation, row, target)
        {
            return Err(Fault::ThreadLocal);
        }
        let mut value = match row.base {
            Base::Section => to.wrapping_sub(section.map_or(self.base.wrapping_neg(), |section| section.address)),
            Base::Zero => to.wrapping_add(self.base),
            Base::Place(length) => to.wrapping_sub(place + u64::from(length)),
            Base::Image => to,
            Base::Page => to.wrapping_sub(page(place)),
            Base::SectionNumber => section.map_or(0, |section| section.number.into()),
        };
        if let Shape::Branch(field) = row.shape
            && !field.reaches(value)
            && let branch = self.sections.branch(atom, at, field, (target, addend))
            && let Some(thunk) = self.sections.thunk_for(&branch)
        {
            value = thunk.wrapping_sub(branch.offset);
        }
        Ok(store(row, bytes, at, value, is_checked)?)
    }

    /// Whether a relocation treats another object's ordinary variable as thread-local, or the other way round.
    #[cold]
    fn is_mismatch(&self, atom: AtomId, relocation: &Relocation, row: &Row, target: Symbol) -> bool {
        let (program, object) = (self.program, self.program.object(atom));
        let Entry::Global(mention) = object.entry(relocation) else { return false };
        let is_foreign = target.atom().is_none_or(|home| home.object != atom.object) && !object.externals.is_empty();
        // These are exempt: runtimes take the plain addresses of the TLS template's ends, and older MinGW runtimes keep
        // the TLS directory inside the template.
        let name = program.name(object.ids[mention as usize]);
        let is_end =
            [&b"_tls_start"[..], b"_tls_end", b"_tls_used"].iter().any(|end| memchr::memmem::find(name, end).is_some());
        match row.base {
            Base::Section => is_foreign && program.atom(atom).is_code() && !program.is_thread_local(target),
            Base::SectionNumber => false,
            _ => is_foreign && !matches!(row.shape, Shape::Nothing) && !is_end && program.is_thread_local(target),
        }
    }

    #[cold]
    fn apply_constant(
        &self,
        id: AtomId,
        relocation: &Relocation,
        value: u32,
        bytes: &mut [u8],
        address: u64,
    ) -> Result<(), Fault> {
        let (program, at) = (self.program, u64::from(relocation.virtual_address.get(LE)));
        let row = program.machine.row(relocation.typ.get(LE)).ok_or(Fault::UnknownType)?;
        let apply = |bytes, is_checked| self.apply(id, relocation, Symbol::Absolute(value), bytes, address, is_checked);
        let is_code = program.atom(id).is_code();
        let sum = u64::from(value).wrapping_add_signed(row.addend(bytes, at)?);
        let cure = match row.base {
            _ if matches!(row.shape, Shape::Nothing) => return Ok(()),
            Base::Section if self.is_mismatch(id, relocation, row, Symbol::Absolute(value)) => {
                return Err(Fault::ThreadLocal);
            }
            Base::Zero | Base::Section | Base::SectionNumber => return apply(bytes, false),
            Base::Place(_) | Base::Page if is_code => constants::load(row, bytes, at as usize, sum),
            Base::Image if is_code => Cure::Needless,
            _ => Cure::Impossible,
        };
        match cure {
            // Constant-time code has to stay as it was compiled.
            Cure::Rewritten if program.atom(id).is_constant_time => Err(Fault::Constant),
            Cure::Rewritten => Ok(()),
            // A truncated branch to 0 could land in other code. Aim it at the headers, which fault as 0 would.
            Cure::Needless if value == 0 && matches!(row.shape, Shape::Branch(_)) => {
                self.apply(id, relocation, Symbol::Base, bytes, address, false)
            }
            Cure::Needless if value == 0 => apply(bytes, false),
            _ if program.allows_undefined() && value == 0 => apply(bytes, false),
            _ if program.is_fixed() => apply(bytes, true),
            _ => Err(Fault::Constant),
        }
    }

    /// Puts a tombstone where a debug section has the address of dropped code. If the tombstone is 0, the field keeps
    /// its addend, which on its own is an address below the image.
    fn bury(&self, relocation: &Relocation, bytes: &mut [u8], tombstone: u64) {
        let row = self.program.machine.row(relocation.typ.get(LE));
        if let Some(row) = row.filter(|row| tombstone != 0 && row.address_size().is_some()) {
            _ = store(row, bytes, relocation.virtual_address.get(LE).into(), tombstone, false);
        }
    }

    #[cold]
    fn refusal(&self, atom: AtomId, relocation: &Relocation, fault: Fault) -> Error {
        let (program, object, kind) = (self.program, self.program.object(atom), relocation.typ.get(LE));
        let (name, section) = (sites::target_name(program, object, relocation), text(program.atom(atom).name));
        let (target, damaged) = (program.target(object, relocation), |what: String| damaged(object.file, what));
        let message = match fault {
            Fault::UnknownType => return damaged(format!("{section} has a relocation of type {}", kind.0)),
            Fault::Misfit(Misfit::Outside) => return damaged(format!("a relocation lies outside {section}")),
            Fault::Dropped if target.atom().is_none() => {
                return damaged(format!("a relocation in {section} names no symbol"));
            }
            Fault::Dropped => {
                problem!("it refers to {name}, whose section is not in the image", "refer to a global symbol")
            }
            Fault::Constant => problem!(
                "{name} is a constant or an absent weak symbol, so no distance leads to it",
                "load its address from a pointer"
            ),
            Fault::ThreadLocal if program.is_thread_local(target) => {
                problem!("{name} is thread-local, and is used here as an ordinary variable", "declare both alike")
            }
            Fault::ThreadLocal => {
                problem!(
                    "{name} is used as a thread-local, and this image has no such thread-local",
                    "define it as one"
                )
            }
            Fault::Misfit(Misfit::Unaligned { multiple, .. }) => {
                problem!("{name} is not aligned to {multiple}", "align it")
            }
            Fault::Misfit(Misfit::Range { value, min, max }) => {
                let advice = match program.machine.row(kind).and_then(Row::address_size) {
                    Some(_) => "compile it to be position-independent, or give the image a base below 2 GiB",
                    None => "move the two closer",
                };
                problem!("the reference to {name} is out of range: {value} is not from {min} to {max}", "{advice}")
            }
        };
        Error::relocation(sites::site(program, atom, relocation.virtual_address.get(LE)), message)
    }
}
