//! What decides, besides a reference, whether an archive's member is taken.

use std::ffi::OsStr;

use hashbrown::HashMap;
use object::macho;

use super::read::LE;
use super::read::object::{Entry, Nlist, Object, is_global};
use crate::lowering::link::commons::Variables;
use crate::lowering::link::inputs::File;

/// The members that were taken with no reference, by their archive's file name and their own.
///
/// Builds often name one archive several times, as in `-ObjC -lfoo -force_load libfoo.a`, and ld64 reads it once.
#[derive(Default)]
pub struct Forced<'a>(HashMap<(&'a OsStr, &'a [u8]), Vec<&'a [u8]>>);

impl<'a> Forced<'a> {
    /// Notes a file, and says whether it is new.
    pub fn insert(&mut self, file: &File<'a>) -> bool {
        let Some(key) = file.path.file_name().zip(file.member) else { return true };
        let namesakes = self.0.entry(key).or_default();
        let is_new = !namesakes.contains(&file.bytes);
        namesakes.extend(is_new.then_some(file.bytes));
        is_new
    }
}

impl<'a> Variables<'a> for Object<'a> {
    fn commons(&self) -> impl Iterator<Item = &'a [u8]> {
        let has_any = self.sections.last().is_some_and(|last| last.name == b"__common");
        let syms = self.syms.iter().enumerate().take(if has_any { usize::MAX } else { 0 });
        syms.filter(|(_, sym)| is_global(sym) && Entry::of(sym) == Entry::Common).map(|(index, _)| self.name(index))
    }

    fn initialised(&self) -> impl Iterator<Item = &'a [u8]> {
        let is_variable = |sym: &Nlist| {
            let section = usize::from(sym.n_sect).checked_sub(1).and_then(|index| self.sections.get(index));
            section.is_some_and(|section| !section.flags.contains(macho::S_ATTR_PURE_INSTRUCTIONS))
        };
        let is_outright =
            |sym: &Nlist| Entry::of(sym) == Entry::Definition && !sym.n_desc.get(LE).contains(macho::N_WEAK_DEF);
        let syms = self.syms.iter().enumerate();
        syms.filter(move |(_, sym)| is_global(sym) && is_outright(sym) && is_variable(sym))
            .map(|(index, _)| self.name(index))
    }
}
