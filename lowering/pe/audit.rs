//! What the timing audit asks of PE. Imports are still symbols then, and have no thunks or table entries yet.

use foldhash::HashMap;
use object::pe;

use super::machine::{Base, Shape};
use super::read::LE;
use super::read::codeview::Sections;
use super::read::object::{Entry, Object};
use super::read::sections::{Class, InputSection, Relocation};
use super::symbols::program::{Program, Symbol};
use super::symbols::{constant_time, sites};
use crate::codeview::locate::Lines;
use crate::dwarf::locate::Source;
use crate::exports::pe::IMP_PREFIX;
use crate::lowering::constant_time::audit::Audit;
use crate::lowering::constant_time::code::{Atom, Code, Form, Label, LabelKind, Place, Reference, Referent, Target};
use crate::lowering::link::ids::{AtomId, ObjectId};
use crate::lowering::link::inputs::File;
use crate::lowering::link::job::Job;

/// Also drops the debug sections that were read only for the hazards' lines.
pub fn audit<'a>(job: &mut Job<'_>, program: &mut Program<'a>) -> Option<Audit<'a>> {
    let audit = job.plan.timing.is_audited().then(|| Audit::new(job, &*program))?;
    if job.plan.drops_dwarf() {
        let atoms = program.objects.iter_mut().flat_map(|object| &mut object.atoms);
        atoms.filter(|atom| atom.class == Class::Debug).for_each(|atom| atom.class = Class::Skipped);
    }
    Some(audit)
}

impl<'a> Code<'a> for Program<'a> {
    fn objects(&self) -> Vec<(File<'a>, bool)> {
        self.objects.iter().map(|object| (object.file, object.is_constant_time)).collect()
    }

    fn copies(&self) -> Vec<(AtomId, Option<u64>)> {
        let atoms = self.objects.iter().flat_map(Object::atoms);
        let comdats =
            atoms.filter(|(_, atom)| atom.is_constant_time && atom.selection.0 != 0).map(|(id, _)| (id, None));
        comdats
            .chain(constant_time::kept_copies(self).into_iter().map(|(atom, offset)| (atom, Some(offset.into()))))
            .collect()
    }

    fn atoms(&self, object: ObjectId) -> Vec<Atom<'a>> {
        let object = &self.objects[object.index()];
        let kept =
            object.atoms().filter(|(_, atom)| atom.is_live() && atom.class == Class::Loaded && !object.is_import);
        let atom = |(id, atom): (_, &InputSection<'a>)| {
            let references = atom.relocations.iter().filter_map(|it| reference(self, object, atom, it)).collect();
            Atom { id, is_code: atom.is_code(), bytes: atom.bytes, references }
        };
        kept.map(atom).collect()
    }

    fn labels(&self, object: ObjectId) -> Vec<Label<'a>> {
        let object = &self.objects[object.index()];
        let labels = object.table.rows().filter(|row| !row.is_section()).filter_map(|row| {
            let Entry::Local { atom, value } = object.own_entry(row.index as u32) else { return None };
            let (mut name, is_global) = (object.table.name(&row)?, row.class == pe::IMAGE_SYM_CLASS_EXTERNAL);
            // A weak function's code goes by `.weak.NAME.UNIQUE`.
            if let Some(rest) = name.strip_prefix(b".weak.") {
                name = rest.split(|&byte| byte == b'.').next()?;
            }
            let kind = match name {
                _ if row.is_function() => LabelKind::Function,
                _ if is_global => LabelKind::Untyped,
                [b'.' | b'$', ..] => return None,
                _ => LabelKind::Local,
            };
            let place = Place { atom: object.atom_id(atom), offset: value.into() };
            Some(Label { place, size: 0, name, kind, is_global })
        });
        labels.collect()
    }

    fn sources(&self, object: ObjectId, places: &[Place]) -> Vec<Option<Source>> {
        let object = &self.objects[object.index()];
        let sources = sites::sources(self, object, places.iter().map(|it| (it.atom, it.offset as u32)));
        let lines = if sources.iter().all(Option::is_some) { Lines::default() } else { codeview_lines(object) };
        let or_codeview = |(source, place): (Option<Source>, &Place)| {
            source.or_else(|| lines.source(place.atom.index, place.offset).map(|(file, line)| Source { file, line }))
        };
        sources.into_iter().zip(places).map(or_codeview).collect()
    }
}

/// Damaged CodeView gives fewer lines, and no error.
fn codeview_lines<'a>(object: &Object<'a>) -> Lines<'a> {
    let mut lines = Lines::default();
    for section in Sections::of(object).unwrap_or_default().symbols {
        let fields: HashMap<_, _> = section.relocations.iter().map(|it| (it.virtual_address.get(LE), it)).collect();
        lines.add(section.bytes, |offset| {
            let entry = object.own_entry(fields.get(&offset)?.symbol_table_index.get(LE));
            if let Entry::Local { atom, value } = entry { Some((atom, value)) } else { None }
        });
    }
    lines
}

fn reference<'a>(
    program: &Program<'a>,
    object: &Object<'a>,
    atom: &InputSection<'a>,
    relocation: &Relocation,
) -> Option<Reference<'a>> {
    let (row, offset) = (program.machine.row(relocation.typ.get(LE))?, relocation.virtual_address.get(LE).into());
    let addend = row.addend(atom.bytes, offset).ok()?;
    let (mut form, mut addend) = match (row.base, row.shape) {
        (_, Shape::Nothing) => return None,
        (Base::Section | Base::SectionNumber, _) => {
            return Some(Reference { offset, form: Form::Absolute, referent: Referent::nameless(Target::Unknown) });
        }
        (Base::Place(_), Shape::Branch(_)) => (Form::Branch, addend),
        (Base::Place(after), _) => (Form::Relative, addend.wrapping_sub(after.into())),
        _ => (Form::Absolute, addend),
    };
    let mut name = match object.entry(relocation) {
        Entry::Global(mention) => program.name(object.ids[mention as usize]),
        _ => b"",
    };
    let mut symbol = program.target(object, relocation);
    // An import library's member in the long form holds a thunk, and a table's entry.
    let is_imported = |symbol: Symbol| symbol.atom().is_some_and(|atom| program.object(atom).is_import);
    if matches!(symbol, Symbol::IatEntry(_) | Symbol::LocalImport(_)) || is_imported(symbol) && !program.is_code(symbol)
    {
        (form, addend, name) = (Form::Slot, 0, name.strip_prefix(IMP_PREFIX).unwrap_or(name));
    }
    if let Symbol::LocalImport(plain) = symbol {
        symbol = program.globals[plain.index()];
    }
    let target = match symbol {
        Symbol::At(atom, value) if !is_imported(symbol) => {
            Target::Here(Place { atom, offset: value.into() }.plus(addend))
        }
        Symbol::Absolute(0) => Target::Nowhere,
        Symbol::Base => Target::Unknown,
        _ => Target::Import,
    };
    Some(Reference { offset, form, referent: Referent { target, name } })
}
