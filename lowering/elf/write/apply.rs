//! Applies relocations to an input section's bytes, as they are written.

use object::elf;

use crate::dwarf::names;
use crate::dwarf::tombstone::{erase_offsets, tombstone, zero_would_end_ranges};
use crate::lowering::elf::layout::image::{Image, Target};
use crate::lowering::elf::layout::thunks;
use crate::lowering::elf::machine::{Base, Operand, Row};
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::sections::is_debug;
use crate::lowering::elf::read::symbol::{Place, Symbol};
use crate::lowering::elf::read::{LE, Rela, Sym};
use crate::lowering::elf::relocations::label;
use crate::lowering::elf::relocations::refusal::Refusal;
use crate::lowering::elf::symbols::linker_defined::GLOBAL_POINTER;
use crate::lowering::link::ids::AtomId;
use crate::model::error::Result;
use crate::model::field::aarch64::page;

/// Some of an input section's bytes, in the output buffer.
pub struct Window<'w> {
    pub bytes: &'w mut [u8],
    /// Where `bytes` starts: its offset in the input section, and its address in the image.
    pub start: u64,
    pub address: u64,
}

pub fn loaded<'a>(image: &Image<'_, 'a>, atom: AtomId, relocations: &'a [Rela], window: Window<'_>) -> Result<()> {
    image.rules.each(atom, relocations, |relocation, decision| {
        let mut at = relocation.r_offset.get(LE).wrapping_sub(window.start);
        if let Some(rewrite) = &decision.rewrite {
            rewrite.write(window.bytes, at)?;
            at = at.wrapping_add_signed(rewrite.field.into());
        }
        let base = base(image, decision.row.base, atom, relocation, window.address.wrapping_add(at));
        let field = &decision.row.field;
        let value = image.operand(decision).map_or(0, |operand| operand.wrapping_sub(base));
        field.write(window.bytes, at, value).or_else(|misfit| {
            let thunk = thunks::thunk(image, atom, relocation.r_offset.get(LE), decision).ok_or(misfit)?;
            Ok(field.write(window.bytes, at, thunk.wrapping_sub(base))?)
        })
    })
}

#[inline(always)]
fn base(image: &Image<'_, '_>, base: Base, atom: AtomId, relocation: &Rela, place: u64) -> u64 {
    match base {
        Base::Zero | Base::OwnPage => 0,
        Base::Place => place,
        Base::Page => page(place),
        Base::Got | Base::GotPage | Base::Label | Base::GlobalPointer => rare_base(image, base, atom, relocation),
    }
}

#[inline(never)]
fn rare_base(image: &Image<'_, '_>, base: Base, atom: AtomId, relocation: &Rela) -> u64 {
    match base {
        Base::Label => {
            let referent = image.program.referent(image.program.object(atom), relocation.r_sym(LE, false) as usize);
            referent.map_or(0, |(_, symbol)| {
                image.target(&Symbol { value: label(&symbol, relocation.r_addend.get(LE)).0, ..symbol }).at(0)
            })
        }
        Base::GlobalPointer => {
            image.program.defined(GLOBAL_POINTER).map_or(0, |id| image.target(&image.program.symbol(id)).at(0))
        }
        Base::GotPage => page(image.got_base()),
        _ => image.got_base(),
    }
}

/// For debug information and other sections that are not loaded. Nothing here is left to the loader, and what
/// describes dropped code gets a tombstone.
pub fn unloaded<'a>(image: &Image<'_, 'a>, id: AtomId, relocations: &[Rela], window: Window<'_>) -> Result<()> {
    let (program, object) = (image.program, image.program.object(id));
    let name = program.atom(id).name;
    let tombstones = [false, true].map(|zero_is_live| tombstone(name, zero_is_live));
    let (stated, is_index) = (program.plan.elf.stated_tombstone(name), name == names::SECTION);
    let mut has_high_tombstone = false;
    // Cache the last lookup: long runs of relocations share one type and one symbol, usually that of `.debug_str`.
    let mut last = (None, &Row::NOTHING, None, false);
    let mut apply = |relocation: &Rela| -> Result<(), Refusal> {
        let (index, addend) = (relocation.r_sym(LE, false), relocation.r_addend.get(LE));
        if last.0 != Some(relocation.r_info) {
            let row = (program.machine.row)(relocation.r_type(LE, false)).ok_or(Refusal::UnknownType)?;
            let target = described(image, object, index as usize, row)?;
            let target = target.filter(|_| !(is_index && is_lost_copy(image, object, index as usize)));
            last = (Some(relocation.r_info), row, target, is_nowhere(object, index as usize));
        }
        let row = last.1;
        let at = relocation.r_offset.get(LE).wrapping_sub(window.start);
        // An earlier `-r` link leaves the null symbol and a tombstone for code that it dropped. That code's size is
        // unknown, so the tombstone of 0 may not be safe.
        let was_dropped = last.3 && addend as u64 == tombstones[0] && row.operand == Operand::Address;
        let (Some(target), false) = (&last.2, was_dropped && is_debug(name)) else {
            let is_high = was_dropped
                || image.zero_is_live(object)
                || (row.operand == Operand::Address
                    && zero_would_end_ranges(name, window.bytes, at, program.machine.word));
            let value = stated.unwrap_or(tombstones[usize::from(is_high)]);
            has_high_tombstone |= value == tombstones[1];
            return Ok(row.field.write_truncated(window.bytes, at, value)?);
        };
        let operand = match row.operand {
            Operand::Address | Operand::Call | Operand::Term => target.at(addend),
            Operand::Nothing => return Ok(()),
            Operand::Dtpoff => image.layout.tls.offset(target.at(addend)).wrapping_sub(program.machine.dtpoff_bias),
            Operand::Got => image.got_base().wrapping_add_signed(addend),
            Operand::Size => {
                program.referent(object, index as usize).map_or(0, |(_, it)| it.size).wrapping_add_signed(addend)
            }
            Operand::GotEntry | Operand::Tls(_) | Operand::Paired => return Err(Refusal::NotLoaded),
        };
        let base = base(image, row.base, id, relocation, window.address.wrapping_add(at));
        Ok(row.field.write(window.bytes, at, operand.wrapping_sub(base))?)
    };
    relocations.iter().try_for_each(|it| apply(it).map_err(|refusal| refusal.explain(program, id, it)))?;
    if has_high_tombstone {
        erase_offsets(name, window.bytes, program.machine.word as u8);
    }
    Ok(())
}

/// Whether the symbol lies in a group for which another object's copy stands. An index of names may not follow it
/// there, since two copies of a type unit can place their entries differently.
pub fn is_lost_copy(image: &Image<'_, '_>, object: &Object<'_>, index: usize) -> bool {
    matches!(object.own_symbol(index).place, Place::Atom(atom) if image.program.object(atom).id != object.id)
}

/// Whether the symbol is the null symbol, or the nameless absolute 0 that `-r` writes in its place on AArch64.
#[inline(always)]
fn is_nowhere(object: &Object<'_>, index: usize) -> bool {
    let is_zero = |sym: &Sym| sym.st_shndx.get(LE) == elf::SHN_ABS && sym.st_value.get(LE) == 0;
    index == 0 || object.syms.get(index).is_some_and(|sym| is_zero(sym) && object.symbol_name(index).is_empty())
}

/// The target of a relocation in debug information, or `None` if it was dropped. A function's debug information
/// describes the object's own copy, even if another definition won.
#[inline]
pub fn described<'i, 'a>(
    image: &Image<'i, 'a>,
    object: &Object<'a>,
    index: usize,
    row: &Row,
) -> Result<Option<Target<'i, 'a>>, Refusal> {
    let (_, mut symbol) = image.program.referent(object, index).ok_or(Refusal::NoSuchSymbol)?;
    if index >= object.first_global {
        let own = object.own_symbol(index);
        if own.kind() == elf::STT_FUNC && own.place != Place::Undefined {
            symbol = own;
        }
    }
    Ok(match symbol.place {
        Place::Dropped => None,
        Place::Atom(atom) if !image.sections.has(atom) => None,
        // clang asks for a thread-local's offset as if it were an address.
        _ if symbol.kind() == elf::STT_TLS && row.operand == Operand::Address => {
            Some(Target::Address(image.dtpoff(&symbol)))
        }
        _ => Some(image.target(&symbol)),
    })
}
