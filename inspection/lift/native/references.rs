//! States relocations, constructors and destructors.
//!
//! A neutral relocation names a symbol. One that names a section or an assembler's label gets the symbol that covers
//! the place, if no other definition can take that symbol's name; and otherwise a local label.

use super::Lifter;
use crate::inspection::lift::faults::{damaged, refused};
use crate::inspection::lift::input::{Form, Home, Reach, Relocation, Role};
use crate::model::error::Result;
use crate::model::object::check;
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::{self, Refers, Reloc};
use crate::model::object::section::{Difference, Width};
use crate::model::object::symbol::{Binding, SectionKind, SymbolKind, Visibility};
use crate::model::target::{Arch, Format};

impl Lifter<'_> {
    pub(super) fn state_waiting(&mut self) -> Result<()> {
        let input = self.input;
        while let Some(index) = self.waiting.pop_front() {
            input.sections[index].relocations.iter().try_for_each(|each| self.relocation(index, each))?;
        }
        Ok(())
    }

    fn relocation(&mut self, index: usize, each: &Relocation) -> Result<()> {
        let (input, stated) = (self.input, self.section(index)?);
        let section = &input.sections[index];
        let offset = each.offset.saturating_add(section.skew as u32);
        let (kind, (symbol, addend)) = match each.form {
            Form::Plain(kind) => (kind, self.operand(kind, each)?),
            Form::Difference(width, from) => {
                let (to, addend) = self.referent(each.symbol, each.addend, None)?;
                match (width, input.symbols[from].home) {
                    (Width::Bits32 | Width::Bits64, Home::At { section, offset: base }) if section == index => {
                        let kind = if width == Width::Bits32 { Reloc::Rel32 } else { Reloc::Rel64 };
                        (kind, (to, addend.wrapping_add(i64::from(each.offset) - base as i64)))
                    }
                    _ => {
                        let (from, less) = self.referent(from, 0, None)?;
                        let difference = Difference { offset, width, to, from, addend: addend.wrapping_sub(less) };
                        self.object.sections[stated].traits_mut().differences.push(difference);
                        return Ok(());
                    }
                }
            }
        };
        let relocation = reloc::Relocation { offset, kind, symbol, addend };
        if let Err(problem) = check::relocation(&self.object, &self.object.sections[stated], &relocation) {
            let is_outside =
                u64::from(each.offset) + u64::from(kind.size(input.arch).unwrap_or(0)) > section.bytes.len() as u64;
            let what = format!("{}: {}", section.name, problem.into_text());
            return Err(if is_outside { damaged(what) } else { refused(what) });
        }
        self.object.sections[stated].relocations.push(relocation);
        Ok(())
    }

    fn operand(
        &mut self,
        kind: Reloc,
        &Relocation { symbol: index, addend, .. }: &Relocation,
    ) -> Result<(SymbolId, i64)> {
        let (input, refers) = (self.input, kind.refers());
        let symbol = &input.symbols[index];
        let is_call =
            matches!(kind, Reloc::Call | Reloc::Branch | Reloc::ShortBranch | Reloc::Plt32 | Reloc::PltFromGot64);
        let used_as = match refers {
            Refers::ThreadLocal | Refers::ThreadLocalGot => Some(SymbolKind::ThreadLocal),
            _ => is_call.then_some(SymbolKind::Function),
        };
        if matches!(refers, Refers::Got | Refers::ThreadLocalGot) {
            // x86-64 adds the addend to the GOT entry's address, and the others to what the entry holds.
            return match symbol.home {
                Home::At { section, offset }
                    if input.arch != Arch::X86_64 && addend != 0 && symbol.binding == Binding::Local =>
                {
                    Ok((self.exact_anchor(section, offset.wrapping_add_signed(addend), "")?, 0))
                }
                _ => Ok((self.id(index, used_as)?, addend)),
            };
        }
        let (id, addend) = self.referent(index, addend, used_as)?;
        // An ELF object's call to its own visible function goes to whichever definition the loader finds first.
        let is_open = (input.format, input.to, symbol.reach, symbol.binding)
            == (Format::Elf, Format::Elf, Reach::Exported, Binding::Global);
        if is_call && is_open && symbol.section().is_some() && self.object.symbol(id).kind == SymbolKind::Function {
            self.object.symbol_mut(id).visibility = Visibility::Interposable;
        }
        Ok((id, addend))
    }

    /// A neutral symbol and an addend that come to an input symbol and an addend.
    fn referent(&mut self, index: usize, addend: i64, used_as: Option<SymbolKind>) -> Result<(SymbolId, i64)> {
        let symbol = &self.input.symbols[index];
        let (Home::At { section, offset }, true) = (symbol.home, symbol.is_label) else {
            return Ok((self.id(index, used_as)?, addend));
        };
        let (stated, home) = (self.section(section)?, &self.input.sections[section]);
        let place = offset.wrapping_add_signed(addend);
        // In a merged section the symbol picks the piece: a label its own, and a section's the one at the addend.
        if self.object.sections[stated].traits().merge.is_some() && symbol.name.is_empty() {
            let piece = (place as i64).clamp(0, home.size.saturating_sub(1) as i64);
            return Ok((self.exact_anchor(section, piece as u64, "")?, (place as i64).wrapping_sub(piece)));
        } else if home.kind != SectionKind::Code && !symbol.name.is_empty() {
            return Ok((self.id(index, None)?, addend));
        }
        match self.covering(section, place, true) {
            Some(found) => Ok(found),
            None => Ok((self.exact_anchor(section, 0, "")?, place as i64)),
        }
    }

    /// The symbol that holds an offset, and the offset in it.
    fn covering(&self, section: usize, offset: u64, must_be_fixed: bool) -> Option<(SymbolId, i64)> {
        let (&(_, start), anchors) = self.anchors.range((section, 0)..=(section, offset)).next_back()?;
        let holds = |id| offset == start || offset - start < self.object.symbol(id).size();
        let found = anchors.iter().find(|anchor| (anchor.is_fixed || !must_be_fixed) && holds(anchor.id))?;
        Some((found.id, (offset - start) as i64))
    }

    /// A symbol that is sure to lie at an offset. If there is none, it is made with this name.
    pub(super) fn exact_anchor(&mut self, section: usize, offset: u64, name: &str) -> Result<SymbolId> {
        self.section(section)?;
        match self.covering(section, offset, true) {
            Some((id, 0)) => Ok(id),
            _ if offset > self.input.sections[section].size => Err(refused(format_args!(
                "a GOT entry is for an address outside {}",
                self.input.sections[section].name
            ))),
            _ => self.label(section, offset, name, self.data_kind(section)),
        }
    }

    /// Gives a symbol to data that only the debug information points at, such as a string that is a variable's value.
    pub(super) fn label_described_data(&mut self) -> Result<()> {
        let input = self.input;
        let debug = input.sections.iter().filter(|section| matches!(section.role, Role::Debug(_)));
        for each in debug.flat_map(|section| &section.relocations) {
            let Home::At { section, offset } = input.symbols[each.symbol].home else { continue };
            let (home, offset) = (&input.sections[section], offset.wrapping_add_signed(each.addend));
            let is_data = self.sections[section].is_some() && home.kind != SectionKind::Code && offset <= home.size;
            if is_data && self.covering(section, offset, false).is_none() {
                self.label(section, offset, "", self.data_kind(section))?;
            }
        }
        Ok(())
    }

    pub(super) fn state_hooks(&mut self) -> Result<()> {
        let input = self.input;
        for section in input.sections.iter().filter(|section| section.role == Role::Hooks) {
            let Some(list) = section.hooks else { continue };
            let mut entries: Vec<_> = section.relocations.iter().collect();
            if list.is_reversed {
                entries.reverse();
            }
            for &Relocation { symbol, addend, .. } in entries {
                let function = match input.symbols[symbol].section().map(|home| input.sections[home].kind) {
                    _ if addend == 0 && input.symbols[symbol].binding != Binding::Local => {
                        self.id(symbol, Some(SymbolKind::Function))?
                    }
                    Some(SectionKind::Code) => {
                        self.symbol(input.address_of(symbol).wrapping_add_signed(addend), SymbolKind::Function)?
                    }
                    _ => return Err(damaged(format_args!("an entry of {} is no function", section.name))),
                };
                if list.are_destructors {
                    self.object.add_destructor(function, list.priority)?;
                } else {
                    self.object.add_constructor(function, list.priority)?;
                }
            }
        }
        Ok(())
    }
}
