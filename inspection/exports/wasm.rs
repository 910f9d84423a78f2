//! A wasm module's exports, at the addresses by which its DWARF knows them.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use wasmparser::{
    CustomSectionReader, Dylink0Subsection, Encoding, Export, ExternalKind, KnownCustom, Name, Operator, Parser,
    Payload, SymbolFlags, TypeRef,
};

use super::image::{Image, not_linked};
use crate::dwarf::prototypes::SECTIONS;
use crate::inspection::errors::damaged;
use crate::inspection::stored::Stored;
use crate::model::c_types::{DataModel, Processor};
use crate::model::error::Result;
use crate::model::interface::{ExportKind, Identity, ImageExport};
use crate::model::timing::{RECORD, Timing};

#[derive(Default)]
struct Module<'a> {
    is_linked: bool,
    has_memory: bool,
    is_64: bool,
    exports: Vec<Export<'a>>,
    /// By function index: where the body starts in the code section. `None` for an import.
    functions: Vec<Option<u64>>,
    /// By global index: the value of an immutable global, which for exported data is its address.
    globals: Vec<Option<u64>>,
    function_names: BTreeMap<u32, &'a str>,
    thread_locals: HashSet<&'a str>,
    sections: Vec<(&'static str, Stored<'a>)>,
    timing: Option<Timing>,
}

pub fn read<'a>(file: &str, bytes: &'a [u8]) -> Result<Image<'a>> {
    let module = Module::parse(bytes).map_err(|error| damaged(file, error))?;
    if !module.is_linked {
        return Err(not_linked(file));
    }
    let by_name: HashMap<_, _> = module.function_names.iter().map(|(&index, &name)| (name, index)).collect();
    let convert = |&Export { name, kind, index }: &Export| {
        let (kind, addresses, index) = match kind {
            ExternalKind::Func | ExternalKind::FuncExact => {
                // A command exports wrappers, which run its constructors and then the function.
                let wrapper = module.function_names.get(&index);
                let wrapped = wrapper.and_then(|name| by_name.get(name.strip_suffix(".command_export")?));
                (ExportKind::Function, &module.functions, *wrapped.unwrap_or(&index))
            }
            ExternalKind::Global if module.thread_locals.contains(name) => (ExportKind::Tls, &module.globals, index),
            ExternalKind::Global => (ExportKind::Data, &module.globals, index),
            _ => return None,
        };
        Some(ImageExport::new(name, kind, addresses.get(index as usize).copied().flatten()))
    };
    let exports = module.exports.iter().filter_map(convert).collect();
    let model = DataModel {
        pointer: if module.is_64 { 8 } else { 4 },
        wide_align: 8,
        is_windows: false,
        char_is_signed: true,
        has_float128: true,
        processor: Processor::Other,
    };
    let identity = Identity { timing: module.timing, ..Identity::default() };
    let (code, debug_map, objects, pdb, section_addresses, lack) = Default::default();
    Ok(Image {
        exports,
        model,
        sections: module.sections,
        is_little_endian: true,
        identity,
        code,
        debug_map,
        objects,
        pdb,
        section_addresses,
        lack,
    })
}

impl<'a> Module<'a> {
    fn parse(bytes: &'a [u8]) -> wasmparser::Result<Self> {
        let (mut module, mut code_start) = (Self { is_linked: true, ..Self::default() }, 0);
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::Version { encoding: Encoding::Component, .. } => return Ok(Self::default()),
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        match import?.ty {
                            TypeRef::Func(_) | TypeRef::FuncExact(_) => module.functions.push(None),
                            TypeRef::Global(_) => module.globals.push(None),
                            TypeRef::Memory(memory) => module.is_64 |= memory.memory64,
                            _ => {}
                        }
                    }
                }
                Payload::MemorySection(memories) => {
                    module.has_memory = true;
                    memories.into_iter().try_for_each(|memory| memory.map(|memory| module.is_64 |= memory.memory64))?;
                }
                Payload::GlobalSection(globals) => {
                    for global in globals {
                        let global = global?;
                        module.globals.push(match global.init_expr.get_operators_reader().read()? {
                            _ if global.ty.mutable => None,
                            Operator::I32Const { value } => Some((value as u32).into()),
                            Operator::I64Const { value } => Some(value as u64),
                            _ => None,
                        });
                    }
                }
                Payload::ExportSection(exports) => module.exports = exports.into_iter().collect::<Result<_, _>>()?,
                Payload::CodeSectionStart { unchecked_range, .. } => code_start = unchecked_range.start,
                Payload::CodeSectionEntry(body) => module.functions.push(body.range().start.checked_sub(code_start)),
                Payload::CustomSection(section) => module.custom(&section)?,
                _ => {}
            }
        }
        Ok(module)
    }

    fn custom(&mut self, section: &CustomSectionReader<'a>) -> wasmparser::Result<()> {
        match section.as_known() {
            // Objects have a `linking` section, but so do modules linked with `--emit-relocs`.
            // Only the modules define a memory.
            KnownCustom::Linking(_) => self.is_linked = self.has_memory,
            KnownCustom::Name(names) => {
                for names in names {
                    let Name::Function(names) = names? else { continue };
                    let pairs = names.map(|naming| naming.map(|naming| (naming.index, naming.name)));
                    self.function_names = pairs.collect::<Result<_, _>>()?;
                }
            }
            KnownCustom::Dylink0(parts) => {
                for part in parts {
                    let Dylink0Subsection::ExportInfo(exports) = part? else { continue };
                    let thread_locals = exports.iter().filter(|info| info.flags.contains(SymbolFlags::TLS));
                    self.thread_locals.extend(thread_locals.map(|info| info.name));
                }
            }
            _ if section.name() == RECORD => self.timing = section.data().first().copied().and_then(Timing::from_byte),
            _ => {
                let name = SECTIONS.iter().find(|&&name| name == section.name());
                self.sections.extend(name.map(|&name| (name, Stored::plain(section.data()))));
            }
        }
        Ok(())
    }
}
