//! What decides, besides a reference, whether an archive's member is extracted.

use std::ffi::OsStr;

use hashbrown::{HashMap, HashSet};
use object::macho;

use crate::lowering::link::extract::commons::Variables;
use crate::lowering::link::inputs::File;
use crate::lowering::macho::machine::Cpu;
use crate::lowering::macho::read::LE;
use crate::lowering::macho::read::object::{Entry, Nlist, Object};

/// The members that were extracted with no reference, by their archive's file name and their own.
///
/// Builds often name one archive several times, as in `-ObjC -lfoo -force_load libfoo.a`, and ld64 reads it once.
#[derive(Default)]
pub struct Forced<'a>(HashMap<(&'a OsStr, &'a [u8]), Namesakes<'a>>);

/// The contents of the first member with a name, and of the others with it. Most members' names are unique, so their
/// contents are never hashed.
type Namesakes<'a> = (&'a [u8], HashSet<&'a [u8]>);

impl<'a> Forced<'a> {
    /// Notes a file, and says whether it is new.
    pub fn insert(&mut self, file: &File<'a>) -> bool {
        let Some(key) = file.path.file_name().zip(file.member) else { return true };
        match self.0.get_mut(&key) {
            Some((first, rest)) => *first != file.bytes && rest.insert(file.bytes),
            None => self.0.insert(key, (file.bytes, HashSet::new())).is_none(),
        }
    }
}

impl<'a> Variables<'a> for Object<'a> {
    fn commons(&self) -> impl Iterator<Item = &'a [u8]> {
        let syms = self.externals().take(if self.may_have_commons() { usize::MAX } else { 0 });
        syms.filter(|(_, sym)| Entry::of(sym) == Entry::Common).map(|(index, _)| self.name(index))
    }

    fn initialised(&self) -> impl Iterator<Item = &'a [u8]> {
        let is_variable = |sym: &Nlist| {
            let section = usize::from(sym.n_sect).checked_sub(1).and_then(|index| self.sections.get(index));
            section.is_some_and(|section| !section.flags.contains(macho::S_ATTR_PURE_INSTRUCTIONS))
        };
        let is_outright =
            |sym: &Nlist| Entry::of(sym) == Entry::Definition && !sym.n_desc.get(LE).contains(macho::N_WEAK_DEF);
        self.externals().filter(move |(_, sym)| is_outright(sym) && is_variable(sym)).map(|(at, _)| self.name(at))
    }
}

/// Whether `-ObjC` extracts this member. The runtime finds classes and categories by name, so no symbol may refer to
/// them.
pub fn holds_objc(file: File<'_>, cpu: Cpu) -> bool {
    let is_metadata =
        |name: &[u8]| matches!(name, b"__objc_classlist" | b"__objc_catlist") || name.starts_with(b"__swift");
    Object::outline(file, cpu).is_ok_and(|(object, ..)| object.sections.iter().any(|section| is_metadata(section.name)))
}
