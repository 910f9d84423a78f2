//! Writes a neutral object as a relocatable wasm object.

mod linking;
mod numbers;

use wasm_encoder::{Encode, ExportKind, SectionId};

use self::numbers::{Function, Numbers, Role};
use super::encode::{FUNCREF, HEADER, I32, List, constant, custom_section, encoded, within_limit};
use super::machine::{FUNCTION_TABLE, THREAD_BASE};
use super::read::relocation_types::{Field, Operand, Relocation};
use super::symbols::features::{self, FOR_THREADS};
use crate::dwarf::output::{Fixup, Output, Pending};
use crate::dwarf::unit::{Conventions, ThreadLocals, describe};
use crate::files::reserve;
use crate::lowering::constant_time::MARK;
use crate::lowering::neutral::record::{self, Record};
use crate::lowering::neutral::{self, Emitted, ExportStyle, Lowering, Stated};
use crate::lowering::plan::wasm::{MemoryOptions, USUAL_MODULE};
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::object::Object;
use crate::model::object::reloc::{self, Reloc};
use crate::model::object::symbol::{Library, SymbolKind};
use crate::model::target::Format;

pub fn emit(object: &Object, lowering: Lowering<'_>) -> Result<Emitted> {
    let Lowering { target, style, .. } = lowering;
    let mut object = neutral::prepare(object, target, Format::Wasm)?;
    let has_thread_locals = object.sections.iter().any(|section| section.kind.is_thread_local());
    let thread_base = has_thread_locals.then(|| object.to_mut().declare(THREAD_BASE, SymbolKind::Data)).transpose()?;
    let thread_locals = thread_base.map_or(ThreadLocals::Unlocated, ThreadLocals::FromGlobal);
    let object = &*object;
    let imports = neutral::imports(object, target)?;
    let stated = Stated::new(object, style, Format::Wasm)?;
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
    let (sections, relocations, code) = Default::default();
    let mut emitter = Emitter { object, numbers: &numbers, out: HEADER.to_vec(), sections, relocations, code };
    emitter.declarations()?;
    emitter.code()?;
    emitter.data()?;
    let first_debug = emitter.sections;
    debug.iter().try_for_each(|output| emitter.debug(output, &debug))?;

    let Emitter { mut out, relocations, .. } = emitter;
    let linking = linking::section(object, &numbers, &stated, first_debug..first_debug + debug.len() as u32)?;
    custom_section("linking", &linking, &mut out)?;
    relocations.iter().try_for_each(|(name, contents)| custom_section(name, contents, &mut out))?;
    // Other linkers take thread-locals only where these features are in use.
    if has_thread_locals && style == ExportStyle::Stated {
        custom_section("target_features", &encoded(features::used(FOR_THREADS)), &mut out)?;
    }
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

/// Writes the sections. Each relocated field gets its value within this object alone, as tools that read objects
/// expect.
struct Emitter<'o> {
    object: &'o Object,
    numbers: &'o Numbers,
    out: Vec<u8>,
    /// How many sections have been written.
    sections: u32,
    /// The name and contents of each `reloc.*` section.
    relocations: Vec<(String, Vec<u8>)>,
    /// Where each body starts in the code section.
    code: Vec<u32>,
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

    fn declarations(&mut self) -> Result<()> {
        let Self { object, numbers, .. } = *self;
        self.list(SectionId::Type, &List::of(&numbers.types, |ty, out| out.extend_from_slice(ty)))?;
        let mut imports = List::default();
        let memory = imports.import((USUAL_MODULE, "__linear_memory"), ExportKind::Memory);
        memory.push(0);
        u64::from(numbers.data_size).div_ceil(MemoryOptions::USUAL_PAGE).encode(memory);
        if numbers.uses_table {
            imports.import((USUAL_MODULE, FUNCTION_TABLE), ExportKind::Table).extend([FUNCREF, 0, 0]);
        }
        for ((_, symbol), role) in object.symbols().zip(&numbers.roles).filter(|((_, it), _)| it.place.is_none()) {
            let module = match symbol.import.as_ref().map(|import| &import.library) {
                Some(Library::Named(module)) => module,
                _ => USUAL_MODULE,
            };
            match *role {
                Role::Function { ty, .. } => ty.encode(imports.import((module, &symbol.name), ExportKind::Func)),
                Role::Global(_) => imports.import((module, &symbol.name), ExportKind::Global).extend([I32, 1]),
                Role::Data => {}
            }
        }
        self.list(SectionId::Import, &imports)?;
        self.list(SectionId::Function, &List::of(&numbers.functions, |function, out| function.ty.encode(out)))
    }

    fn code(&mut self) -> Result<()> {
        let (mut list, mut relocations) = (List::default(), Vec::new());
        let before = encoded(self.numbers.functions.len()).len();
        for Function { section, bytes, .. } in &self.numbers.functions {
            let (contents, out) = (&self.object.sections[*section], list.item());
            contents.bytes[bytes.clone()].encode(out);
            let start = out.len() - bytes.len();
            self.code.push((before + start) as u32);
            let first = contents.relocations.partition_point(|it| (it.offset as usize) < bytes.start);
            for each in contents.relocations[first..].iter().take_while(|it| (it.offset as usize) < bytes.end) {
                let at = start + each.offset as usize - bytes.start;
                let relocation = self.translate(*section, each, &mut out[at..])?;
                relocations.push(Relocation { offset: (before + at) as u32, ..relocation });
            }
        }
        self.relocate("CODE", &relocations);
        self.list(SectionId::Code, &list)
    }

    fn data(&mut self) -> Result<()> {
        let (mut list, mut relocations) = (List::default(), Vec::new());
        let before = encoded(self.numbers.segments.len()).len();
        reserve(&mut list.bytes, self.numbers.data_size.into())?;
        for &(section, address) in &self.numbers.segments {
            let (contents, out) = (&self.object.sections[section], list.item());
            out.push(0);
            constant(address, out);
            contents.size().encode(out);
            let start = out.len();
            out.extend_from_slice(&contents.bytes);
            out.resize(start + contents.size() as usize, 0);
            for each in &contents.relocations {
                let at = start + each.offset as usize;
                let relocation = self.translate(section, each, &mut out[at..])?;
                relocations.push(Relocation { offset: (before + at) as u32, ..relocation });
            }
        }
        self.relocate("DATA", &relocations);
        reserve(&mut self.out, list.bytes.len() as u64)?;
        self.list(SectionId::Data, &list)
    }

    /// Fills the field that `bytes` starts with. The relocation's offset is left to the caller.
    fn translate(&self, section: usize, relocation: &reloc::Relocation, bytes: &mut [u8]) -> Result<Relocation> {
        let &reloc::Relocation { offset, kind, symbol: id, addend } = relocation;
        let (symbol, own) = (self.object.symbol(id), id.index() as u32);
        let wrong = |problem: Problem| {
            Err(self.object.error_at(section, offset, problem.after(format!("the {kind} relocation "))))
        };
        let field = match kind {
            Reloc::Abs32 => Field::Word,
            Reloc::I32Const | Reloc::TlsBlockOffset => Field::Signed,
            _ => Field::Unsigned,
        };
        let address = self.numbers.address(symbol).wrapping_add(addend as u32);
        let (operand, index, value) = match (kind, self.numbers.roles[id.index()]) {
            _ if field.size() > bytes.len() => return wrong("runs past the function's end".into()),
            (Reloc::Abs32 | Reloc::I32Const | Reloc::MemoryOffset, Role::Data) => (Operand::Address, own, address),
            (Reloc::TlsBlockOffset, Role::Data) => (Operand::DtpOff, own, address),
            _ if addend != 0 => return wrong(format!("takes no addend, since {} has no address", symbol.name).into()),
            (Reloc::Call | Reloc::Signature, Role::Function { .. }) if symbol.signature.is_none() => {
                return wrong(Problem::new(format!("needs the signature of {}", symbol.name), "give it"));
            }
            (Reloc::Call, Role::Function { index, .. }) => (Operand::Function, own, index),
            (Reloc::Signature, Role::Function { ty, .. }) => (Operand::Type, ty, ty),
            (Reloc::Abs32 | Reloc::I32Const, Role::Function { .. }) => (Operand::TableIndex, own, 0),
            (Reloc::Global, Role::Global(index)) => (Operand::Global, own, index),
            (_, Role::Global(_)) => {
                return wrong(format!("cannot name {}, which is used as a global", symbol.name).into());
            }
            _ => return wrong(format!("cannot name the {} {}", symbol.kind.noun(), symbol.name).into()),
        };
        field.write(bytes, value);
        Ok(Relocation { offset, index, addend: addend as i32, operand, field })
    }

    fn debug(&mut self, output: &Output, all: &[Output]) -> Result<()> {
        let (mut bytes, mut relocations) = (output.bytes.clone(), Vec::with_capacity(output.fixups.len()));
        for &Fixup { offset, addend, value, .. } in &output.fixups {
            let (operand, index, start) = match value {
                Pending::Address(id) if self.object.symbol(id).kind == SymbolKind::Function => {
                    (Operand::CodeOffset, id.index(), self.numbers.body(id).map_or(0, |body| self.code[body]))
                }
                Pending::Address(id) if let Role::Global(index) = self.numbers.roles[id.index()] => {
                    (Operand::Global, id.index(), index)
                }
                Pending::Address(id) | Pending::Dtpoff(id) => {
                    (Operand::Address, id.index(), self.numbers.address(self.object.symbol(id)))
                }
                Pending::Offset(id) => {
                    let section = all.iter().position(|other| other.id == id).unwrap_or(0);
                    (Operand::SectionOffset, self.object.symbols.len() + section, 0)
                }
                other => return Err(Error::internal(format!("wasm's DWARF cannot hold {other:?}"))),
            };
            Field::Word.write(&mut bytes[offset as usize..], start.wrapping_add(addend));
            let (index, addend) = (index as u32, addend as i32);
            relocations.push(Relocation { offset, index, addend, operand, field: Field::Word });
        }
        self.relocate(output.id.name(), &relocations);
        self.sections += 1;
        custom_section(output.id.name(), &bytes, &mut self.out)?;
        within_limit("the object", self.out.len() as u64).map(drop)
    }
}
