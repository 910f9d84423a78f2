//! The `linking` section: symbols, the names of segments, constructors and COMDAT groups.

use wasmparser::{
    BinaryReader, Comdat, ComdatSymbol, ComdatSymbolKind, Linking, LinkingSectionReader, Segment, SegmentFlags,
    SymbolFlags, SymbolInfo,
};

use super::object::{Atom, Group, Object, Symbol, Traits};
use super::sections::{Section, Sections};
use super::{Parsed, damaged, unsuitable};
use crate::lowering::link::pack::Align;
use crate::lowering::wasm::machine::{FUNCTION_TABLE, Space};
use crate::model::limits::MAX_ALIGNMENT;

/// The segment flag that keeps it from garbage collection.
pub const RETAIN: SegmentFlags = SegmentFlags::from_bits_retain(4);

pub fn read<'a>(contents: BinaryReader<'a>, sections: &Sections<'a>, object: &mut Object<'a>) -> Parsed<()> {
    for subsection in LinkingSectionReader::new(contents)? {
        match subsection? {
            Linking::SymbolTable(symbols) => {
                // A symbol takes three bytes at least.
                let room = (symbols.range().end - symbols.range().start) / 3;
                object.symbols.reserve(room.min(symbols.count().into()) as usize);
                for info in symbols {
                    let symbol = symbol(info?, sections, &mut object.atoms)?;
                    object.symbols.push(symbol);
                }
            }
            Linking::SegmentInfo(segments) => {
                for (segment, index) in segments.into_iter().zip(0..) {
                    describe(&mut object.atoms[sections.atom(Space::Data, index)? as usize], segment?)?;
                }
            }
            Linking::InitFuncs(functions) => object.constructors = functions.into_iter().collect::<Result<_, _>>()?,
            Linking::ComdatInfo(groups) => {
                for comdat in groups {
                    object.groups.push(group(comdat?, sections)?);
                }
            }
            Linking::TargetArch(_) | Linking::Unknown { .. } => {}
        }
    }
    let is_function = |index: u32| object.symbols.get(index as usize).is_some_and(|it| it.space == Space::Function);
    if !object.constructors.iter().all(|constructor| is_function(constructor.symbol_index)) {
        return Err(damaged("a constructor is no function"));
    }
    let imports_table = object.atoms[sections.atoms(Space::Table)].iter().any(|table| table.name == FUNCTION_TABLE);
    object.assumes_table = imports_table && object.symbols.iter().all(|symbol| symbol.space != Space::Table);
    Ok(())
}

fn symbol<'a>(info: SymbolInfo<'a>, sections: &Sections<'a>, atoms: &mut [Atom<'a>]) -> Parsed<Symbol<'a>> {
    let (space, flags, index, name) = match info {
        SymbolInfo::Func { flags, index, name } => (Space::Function, flags, index, name),
        SymbolInfo::Global { flags, index, name } => (Space::Global, flags, index, name),
        SymbolInfo::Event { flags, index, name } => (Space::Tag, flags, index, name),
        SymbolInfo::Table { flags, index, name } => (Space::Table, flags, index, name),
        SymbolInfo::Section { section, .. } => {
            let atom = custom(sections, section)?;
            return Ok(Symbol::new(Space::Section, "", SymbolFlags::BINDING_LOCAL, atom));
        }
        SymbolInfo::Data { flags, name, symbol: None } => return Ok(Symbol::new(Space::Data, name, flags, None)),
        SymbolInfo::Data { flags, name, symbol: Some(data) } => {
            let in_segment = !flags.contains(SymbolFlags::ABSOLUTE);
            let atom = in_segment.then(|| sections.atom(Space::Data, data.index)).transpose()?;
            if atom.is_some_and(|atom| data.offset as usize > atoms[atom as usize].bytes.len()) {
                return Err(damaged(format!("{name} lies outside its segment")));
            }
            return Ok(Symbol { offset: data.offset, size: data.size, ..Symbol::new(Space::Data, name, flags, atom) });
        }
    };
    let index = sections.atom(space, index)?;
    let atom = &mut atoms[index as usize];
    let name = name.unwrap_or(atom.name);
    if flags.contains(SymbolFlags::UNDEFINED) != atom.is(Traits::IMPORT) {
        return Err(damaged(format!("{name} is both defined and imported")));
    }
    if atom.name.is_empty() || atom.is(Traits::IMPORT) {
        atom.name = name;
    }
    Ok(Symbol { size: atom.bytes.len() as u32, ..Symbol::new(space, name, flags, Some(index)) })
}

/// The atom that a custom section became, if any.
fn custom(sections: &Sections<'_>, section: u32) -> Parsed<Option<u32>> {
    match sections.all.get(section as usize) {
        Some(&Section::Custom(index)) => sections.atom(Space::Section, index).map(Some),
        Some(Section::Dropped) => Ok(None),
        _ => Err(damaged(format!("there is no custom section {section}"))),
    }
}

fn describe<'a>(atom: &mut Atom<'a>, Segment { name, alignment, flags }: Segment<'a>) -> Parsed<()> {
    if alignment > MAX_ALIGNMENT.ilog2() {
        return Err(unsuitable(format!("{name} is aligned to 2^{alignment}, past the limit of {MAX_ALIGNMENT}")));
    }
    (atom.name, atom.align) = (name, Align::of(1 << alignment));
    // Older compilers mark a thread-local segment by its name alone.
    let thread_local = flags.contains(SegmentFlags::TLS) || name.starts_with(".tdata") || name.starts_with(".tbss");
    atom.traits.set(Traits::THREAD_LOCAL, thread_local);
    atom.traits.set(Traits::STRINGS, flags.contains(SegmentFlags::STRINGS) && alignment == 0 && !thread_local);
    atom.traits.set(Traits::RETAINED, flags.contains(RETAIN));
    Ok(())
}

fn group<'a>(comdat: Comdat<'a>, sections: &Sections<'a>) -> Parsed<Group<'a>> {
    let mut atoms = Vec::new();
    for member in comdat.symbols {
        let ComdatSymbol { kind, index } = member?;
        let space = match kind {
            ComdatSymbolKind::Data => Space::Data,
            ComdatSymbolKind::Func => Space::Function,
            ComdatSymbolKind::Global => Space::Global,
            ComdatSymbolKind::Event => Space::Tag,
            ComdatSymbolKind::Table => Space::Table,
            ComdatSymbolKind::Section => {
                atoms.extend(custom(sections, index)?);
                continue;
            }
        };
        atoms.push(sections.atom(space, index)?);
    }
    Ok(Group { name: comdat.name, atoms })
}
