//! Writes a neutral object as a relocatable wasm object.

mod declarations;
mod linking;
mod numbers;
mod relocations;
mod sections;
mod uses;

use std::collections::BTreeMap;

use foldhash::HashSet;
use wasm_encoder::{Encode, SectionId};

use self::numbers::{Function, Numbers};
use self::relocations::Relocator;
use super::encode::{HEADER, List, constant, custom_section, encoded, within_limit};
use super::machine::THREAD_BASE;
use super::read::relocation_types::Relocation;
use super::symbols::features::FOR_THREADS;
use crate::dwarf::output::Output;
use crate::dwarf::unit::{Conventions, ThreadLocals, describe};
use crate::files::reserve;
use crate::lowering::constant_time::MARK;
use crate::lowering::neutral::record::{self, Record};
use crate::lowering::neutral::{self, Emitted, ExportStyle, Lowering, Stated};
use crate::model::error::{Error, Result, problem};
use crate::model::export::Export;
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::signature::{GlobalType, Signature};
use crate::model::object::symbol::SymbolKind;
use crate::model::target::Format;

pub fn emit(object: &Object, lowering: Lowering<'_>) -> Result<Emitted> {
    let Lowering { target, style, .. } = lowering;
    let mut object = neutral::prepare(object, target, Format::Wasm)?;
    sections::check_custom(&object)?;
    sections::add_bounded(&mut object)?;
    let has_thread_locals = object.sections.iter().any(|section| section.kind.is_thread_local());
    let thread_base = has_thread_locals.then(|| object.to_mut().declare(THREAD_BASE, SymbolKind::Data)).transpose()?;
    let thread_locals = thread_base.map_or(ThreadLocals::Unlocated, ThreadLocals::FromGlobal);
    let renamed = if style == ExportStyle::Stated { declarations::renamed_functions(&object) } else { Vec::new() };
    if !renamed.is_empty() {
        let taken: HashSet<_> = renamed.iter().map(|(export, _)| export).collect();
        object.to_mut().exports.retain(|export| !taken.contains(export));
    }
    let object = &*object;
    let imports = neutral::imports(object, target)?;
    let mut stated = Stated::new(object, style, Format::Wasm)?;
    renamed.iter().for_each(|(_, id)| stated.visible[id.index()] = true);
    if let Some(hook) = object.destructors.first() {
        let name = &object.symbol(hook.function).name;
        let problem = problem!("wasm has no destructors", "have a constructor pass {name} to atexit");
        return Err(Error::unsupported(problem));
    }
    let (numbers, debug) = rayon::join(
        || Numbers::new(object, thread_base),
        || describe(object, Conventions { thread_locals, address_table: false }, &|section| lowering.keeps(section)),
    );
    let (numbers, debug) = (numbers?, debug?);
    let mut out = contents(object, &numbers, (&stated, &renamed), &debug)?;
    let implied = if style == ExportStyle::Stated { implied_features(object, &stated) } else { Vec::new() };
    features(object, &implied, &mut out)?;
    // A wasm object can state its imports and the exports of its firm definitions. Only other exports need a record.
    if style == ExportStyle::Stated && Stated::doubtful(object).next().is_some() {
        custom_section(record::SECTION, &Record::encode(object, Stated::doubtful(object))?, &mut out)?;
    }
    if object.needs_dit() {
        custom_section(MARK, &[], &mut out)?;
    }
    let exports = if style == ExportStyle::Directed { object.exports.clone() } else { Vec::new() };
    Ok(Emitted { bytes: out, exports, imports })
}

/// The file as far as `producers`. `renamed` has the exports for the export section.
fn contents(
    object: &Object,
    numbers: &Numbers,
    (stated, renamed): (&Stated, &[(Export, SymbolId)]),
    debug: &[Output],
) -> Result<Vec<u8>> {
    let relocator = Relocator { object, numbers, code: Vec::new() };
    let mut emitter = Emitter { relocator, out: HEADER.to_vec(), sections: 0, relocations: Vec::new() };
    declarations::sections(object, numbers, renamed).iter().try_for_each(|(id, list)| emitter.list(*id, list))?;
    emitter.code()?;
    emitter.data()?;
    let first_custom = emitter.sections;
    numbers.customs.iter().try_for_each(|&section| emitter.unloaded(section))?;
    for output in debug {
        let (bytes, relocations) = emitter.relocator.debug(output, debug)?;
        emitter.custom(output.id.name(), &bytes, &relocations)?;
    }

    let Emitter { mut out, relocations, sections: count, .. } = emitter;
    let linking = linking::section(object, numbers, stated, first_custom..count)?;
    custom_section("linking", &linking, &mut out)?;
    relocations.iter().try_for_each(|(name, contents)| custom_section(name, contents, &mut out))?;
    for section in object.sections.iter().filter(|section| sections::is_producers(section)) {
        custom_section(sections::PRODUCERS, &section.bytes, &mut out)?;
    }
    Ok(out)
}

/// The features without which other linkers refuse thread-locals, and a mutable global that the host sees.
fn implied_features(object: &Object, stated: &Stated) -> Vec<&'static str> {
    let has_thread_locals = object.sections.iter().any(|section| section.kind.is_thread_local());
    let seen = object.symbols().filter(|(id, symbol)| stated.visible[id.index()] || symbol.import.is_some());
    let mut seen = seen.map(|(id, _)| id).chain(stated.aliases.iter().map(|&(_, id)| id));
    let shares_global = seen.any(|id| {
        matches!(object.symbol(id).signature.as_deref(), Some(Signature::Global(GlobalType { mutable: true, .. })))
    });
    let for_threads = FOR_THREADS.into_iter().filter(|_| has_thread_locals);
    for_threads.chain(shares_global.then_some("mutable-globals")).collect()
}

/// Writes `target_features`.
fn features(object: &Object, implied: &[&str], out: &mut Vec<u8>) -> Result<()> {
    let stated = object.features.iter().map(|(name, &is_used)| (name.as_str(), is_used));
    let mut all: BTreeMap<_, _> = implied.iter().map(|&name| (name, true)).collect();
    all.extend(stated);
    let list = List::of(all, |(name, is_used), out| {
        out.push(if is_used { b'+' } else { b'-' });
        name.encode(out);
    });
    if list.count == 0 { Ok(()) } else { custom_section("target_features", &encoded(list), out) }
}

/// Writes the sections that come before `linking`.
struct Emitter<'o> {
    relocator: Relocator<'o>,
    out: Vec<u8>,
    /// How many sections have been written.
    sections: u32,
    /// The name and contents of each `reloc.*` section.
    relocations: Vec<(String, Vec<u8>)>,
}

impl Emitter<'_> {
    fn list(&mut self, id: SectionId, list: &List) -> Result<()> {
        self.sections += u32::from(list.count != 0);
        list.section(id, &mut self.out)
    }

    /// States the relocations of the section that is to be written next.
    fn relocate(&mut self, name: &str, relocations: &[Relocation]) {
        if !relocations.is_empty() {
            let list = List::of(relocations, Relocation::write);
            self.relocations.push((format!("reloc.{name}"), [encoded(self.sections), encoded(list)].concat()));
        }
    }

    fn code(&mut self) -> Result<()> {
        let (mut list, mut relocations) = (List::default(), Vec::new());
        let Relocator { object, numbers, .. } = self.relocator;
        let before = encoded(numbers.functions.len()).len();
        for Function { section, bytes, .. } in &numbers.functions {
            let (contents, out) = (&object.sections[*section], list.item());
            contents.bytes[bytes.clone()].encode(out);
            let start = out.len() - bytes.len();
            self.relocator.code.push((before + start) as u32);
            let first = contents.relocations.partition_point(|it| (it.offset as usize) < bytes.start);
            for each in contents.relocations[first..].iter().take_while(|it| (it.offset as usize) < bytes.end) {
                let at = start + each.offset as usize - bytes.start;
                let relocation = self.relocator.translate(*section, each, &mut out[at..])?;
                relocations.push(Relocation { offset: (before + at) as u32, ..relocation });
            }
        }
        self.relocate("CODE", &relocations);
        self.list(SectionId::Code, &list)
    }

    fn data(&mut self) -> Result<()> {
        let (mut list, mut relocations) = (List::default(), Vec::new());
        let Relocator { object, numbers, .. } = self.relocator;
        let before = encoded(numbers.segments.len()).len();
        reserve(&mut list.bytes, numbers.data_size.into())?;
        for &(section, address) in &numbers.segments {
            let (contents, out) = (&object.sections[section], list.item());
            out.push(0);
            constant(address, out);
            contents.size().encode(out);
            let start = out.len();
            out.extend_from_slice(&contents.bytes);
            out.resize(start + contents.size() as usize, 0);
            for each in &contents.relocations {
                let at = start + each.offset as usize;
                let relocation = self.relocator.translate(section, each, &mut out[at..])?;
                relocations.push(Relocation { offset: (before + at) as u32, ..relocation });
            }
        }
        self.relocate("DATA", &relocations);
        reserve(&mut self.out, list.bytes.len() as u64)?;
        self.list(SectionId::Data, &list)
    }

    fn unloaded(&mut self, section: usize) -> Result<()> {
        let contents = &self.relocator.object.sections[section];
        let (mut bytes, mut relocations) = (contents.bytes.clone(), Vec::new());
        for each in &contents.relocations {
            relocations.push(self.relocator.translate(section, each, &mut bytes[each.offset as usize..])?);
        }
        self.custom(sections::name(contents).unwrap_or_default(), &bytes, &relocations)
    }

    fn custom(&mut self, name: &str, bytes: &[u8], relocations: &[Relocation]) -> Result<()> {
        self.relocate(name, relocations);
        self.sections += 1;
        custom_section(name, bytes, &mut self.out)?;
        within_limit("the object", self.out.len() as u64).map(drop)
    }
}
