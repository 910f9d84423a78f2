//! Cuts an object's sections into atoms.

use std::ops::Range;

use wasmparser::{
    BinaryReader, Data, DataSectionReader, ExportSectionReader, ExternalKind, FromReader, FuncType, Global, Operator,
    ProducersSectionReader, Table, TagType, TypeRef, ValType,
};

use super::object::{Atom, Object, Traits};
use super::{Parsed, damaged, unsupported};
use crate::lowering::constant_time::MARK;
use crate::lowering::link::pack::Align;
use crate::lowering::neutral::record;
use crate::lowering::wasm::encode::FUNCTION_TYPE;
use crate::lowering::wasm::machine::Space;
use crate::model::error::problem;

/// What a section of the file became.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Code,
    Data,
    /// By its index among the custom sections that are atoms.
    Custom(u32),
    /// A custom section that is not copied to the output.
    Dropped,
    Other,
}

#[derive(Default)]
pub struct Sections<'a> {
    pub all: Vec<Section>,
    pub linking: Option<BinaryReader<'a>>,
    pub relocations: Vec<BinaryReader<'a>>,
    /// Where each space starts in `Object::atoms`, and then where the last ends.
    starts: [u32; 7],
}

impl<'a> Sections<'a> {
    pub fn read(mut file: BinaryReader<'a>, object: &mut Object<'a>) -> Parsed<Self> {
        let mut reader = Reader { object, sections: Self::default(), spaces: Default::default(), bodies: 0 };
        let mut seen = 0u16;
        while !file.eof() {
            let (id, contents) = (file.read_u8()?, file.read_reader()?);
            let section = reader.section(id, contents)?;
            if id != 0 && seen & 1 << id != 0 {
                return Err(damaged(format!("it has two sections of kind {id}")));
            }
            seen |= 1 << id;
            reader.sections.all.push(section);
        }
        reader.finish()
    }

    pub fn atoms(&self, space: Space) -> Range<usize> {
        self.starts[space as usize] as usize..self.starts[space as usize + 1] as usize
    }

    /// The atom with this index in its space.
    pub fn atom(&self, space: Space, index: u32) -> Parsed<u32> {
        let atom = self.atoms(space).nth(index as usize).map(|atom| atom as u32);
        atom.ok_or_else(|| damaged(format!("there is no {space} {index}")))
    }
}

struct Reader<'a, 'o> {
    object: &'o mut Object<'a>,
    sections: Sections<'a>,
    spaces: [Vec<Atom<'a>>; 6],
    bodies: usize,
}

impl<'a> Reader<'a, '_> {
    fn section(&mut self, id: u8, contents: BinaryReader<'a>) -> Parsed<Section> {
        match id {
            0 => return self.custom(contents),
            1 => self.each(contents, Self::function_type)?,
            2 => self.each(contents, Self::import)?,
            3 => self.each(contents, |this, item| this.add_signed(Space::Function, item.read()?).map(drop))?,
            4 => self.each(contents, Self::table)?,
            6 => self.each(contents, Self::global)?,
            7 => self.exports(contents)?,
            8 => return Err(unsupported(problem!("an object cannot have a start function", "make it a constructor"))),
            // The link makes its own memory and table, and fills them as the relocations say.
            5 | 9 | 12 => {}
            10 => return self.code(contents),
            11 => return self.data(contents),
            13 => self.each(contents, |this, item| this.tag(item.read()?).map(drop))?,
            _ => return Err(damaged(format!("no section is of kind {id}"))),
        }
        Ok(Section::Other)
    }

    fn each(
        &mut self,
        mut contents: BinaryReader<'a>,
        mut item: impl FnMut(&mut Self, &mut BinaryReader<'a>) -> Parsed<()>,
    ) -> Parsed<()> {
        (0..contents.read_var_u32()?).try_for_each(|_| item(self, &mut contents))?;
        if contents.eof() { Ok(()) } else { Err(damaged("a section is longer than its items")) }
    }

    fn add(&mut self, space: Space, bytes: &'a [u8]) -> &mut Atom<'a> {
        self.spaces[space as usize].push_mut(Atom::new(space, "", bytes))
    }

    fn add_signed(&mut self, space: Space, signature: u32) -> Parsed<&mut Atom<'a>> {
        if signature as usize >= self.object.types.len() {
            return Err(damaged(format!("there is no type {signature}")));
        }
        let atom = self.add(space, &[]);
        atom.signature = signature;
        Ok(atom)
    }

    fn tag(&mut self, tag: TagType) -> Parsed<&mut Atom<'a>> {
        self.add_signed(Space::Tag, tag.func_type_idx)
    }

    fn function_type(&mut self, item: &mut BinaryReader<'a>) -> Parsed<()> {
        let collected = || unsupported("it defines a type of the GC proposal, which is not supported");
        let mut start = item.clone();
        match item.read_u8()? {
            FUNCTION_TYPE => {}
            0x4e..=0x50 | 0x5e | 0x5f => return Err(collected()),
            other => return Err(damaged(format!("no type starts with {other:#x}"))),
        }
        let ty: FuncType = item.read()?;
        // A reference to another type holds that type's index, which no relocation would renumber.
        let names_a_type = |value: &ValType| value.as_reference_type().is_some_and(|it| it.type_index().is_some());
        if ty.params().iter().chain(ty.results()).any(names_a_type) {
            return Err(collected());
        }
        self.object.types.push(start.read_bytes(item.current_position() - start.current_position())?);
        Ok(())
    }

    fn import(&mut self, item: &mut BinaryReader<'a>) -> Parsed<()> {
        let (module, field) = (item.read_unlimited_string()?, item.read_unlimited_string()?);
        let ((ty, bytes), detail) = (with_bytes(item)?, self.object.imports.len() as u32);
        let atom = match ty {
            TypeRef::Memory(memory) if memory.memory64 => {
                let problem = problem!("it is built for wasm64, which is not supported", "rebuild it for wasm32");
                return Err(unsupported(problem));
            }
            TypeRef::Memory(_) => return Ok(()),
            TypeRef::Func(signature) | TypeRef::FuncExact(signature) => self.add_signed(Space::Function, signature)?,
            TypeRef::Tag(tag) => self.tag(tag)?,
            TypeRef::Table(_) => self.add(Space::Table, &bytes[1..]),
            TypeRef::Global(_) => self.add(Space::Global, &bytes[1..]),
        };
        (atom.name, atom.detail, atom.traits) = (field, detail, Traits::IMPORT);
        self.object.imports.push((module, field));
        Ok(())
    }

    fn table(&mut self, item: &mut BinaryReader<'a>) -> Parsed<()> {
        self.add(Space::Table, with_bytes::<Table<'_>>(item)?.1);
        Ok(())
    }

    fn global(&mut self, item: &mut BinaryReader<'a>) -> Parsed<()> {
        let (global, bytes) = with_bytes::<Global<'_>>(item)?;
        for operator in global.init_expr.get_operators_reader() {
            if let Operator::GlobalGet { .. } | Operator::RefFunc { .. } = operator? {
                return Err(unsupported("a global that starts with another's value or a function is not supported"));
            }
        }
        self.add(Space::Global, bytes);
        Ok(())
    }

    /// Reads the names of exported functions. Functions are the first atoms, so a function's index is also its atom's.
    fn exports(&mut self, contents: BinaryReader<'a>) -> Parsed<()> {
        for export in ExportSectionReader::new(contents)? {
            let export = export?;
            if export.kind == ExternalKind::Func {
                self.object.export_names.push((export.index, export.name));
            }
        }
        self.object.export_names.sort_unstable();
        Ok(())
    }

    fn code(&mut self, contents: BinaryReader<'a>) -> Parsed<Section> {
        let all = contents.clone().read_bytes(contents.bytes_remaining())?;
        let imported = self.spaces[Space::Function as usize].partition_point(|atom| atom.is(Traits::IMPORT));
        self.each(contents, |this, item| {
            let start = item.current_position();
            item.read_reader()?;
            let atom = this.spaces[Space::Function as usize].get_mut(imported + this.bodies);
            let atom = atom.ok_or_else(|| damaged("it has more bodies than functions"))?;
            atom.start = start as u32;
            atom.set_body(&all[start..item.current_position()]);
            this.bodies += 1;
            Ok(())
        })?;
        Ok(Section::Code)
    }

    fn data(&mut self, contents: BinaryReader<'a>) -> Parsed<Section> {
        let base = contents.original_position();
        for segment in DataSectionReader::new(contents)? {
            let Data { data, range, .. } = segment?;
            self.add(Space::Data, data).start = (range.end - base) as u32 - data.len() as u32;
        }
        Ok(Section::Data)
    }

    fn custom(&mut self, mut contents: BinaryReader<'a>) -> Parsed<Section> {
        match contents.read_unlimited_string()? {
            "linking" => self.sections.linking = Some(contents),
            name if name.starts_with("reloc.") => self.sections.relocations.push(contents),
            "dylink" | "dylink.0" => {
                return Err(unsupported(problem!("it is a shared library", "dynamic linking is not supported")));
            }
            "target_features" => self.each(contents, |this, item| {
                let is_used = item.read_u8()? != b'-';
                this.object.features.push((item.read_string()?, is_used));
                Ok(())
            })?,
            "producers" => self.producers(contents)?,
            MARK => self.object.is_constant_time = true,
            record::SECTION => self.object.record = contents.read_bytes(contents.bytes_remaining())?,
            // Dropped, since these describe only this object, or hold function indexes that have no relocations.
            "name" | "build_id" | "external_debug_info" | ".llvmbc" | ".llvmcmd" | ".rmeta" => {}
            name if name.starts_with("metadata.code.") => {}
            name => {
                let detail = self.object.section_relocations.len() as u32;
                self.object.section_relocations.push(&[0]);
                let atom = self.add(Space::Section, contents.read_bytes(contents.bytes_remaining())?);
                (atom.name, atom.detail) = (name, detail);
                atom.traits.set(Traits::STRINGS, matches!(name, ".debug_str" | ".debug_line_str"));
                // llvm-cov reads each object's records at a multiple of 8.
                atom.align = Align::of(if matches!(name, "__llvm_covfun" | "__llvm_covmap") { 8 } else { 1 });
                return Ok(Section::Custom(detail));
            }
        }
        Ok(Section::Dropped)
    }

    fn producers(&mut self, contents: BinaryReader<'a>) -> Parsed<()> {
        for field in ProducersSectionReader::new(contents)? {
            let field = field?;
            for tool in field.values {
                let tool = tool?;
                self.object.producers.push([field.name, tool.name, tool.version]);
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Parsed<Sections<'a>> {
        let functions = &self.spaces[Space::Function as usize];
        if functions.iter().any(|atom| atom.bytes.is_empty() != atom.is(Traits::IMPORT)) {
            return Err(damaged("its functions and their bodies do not pair up"));
        }
        let (atoms, total) = (&mut self.object.atoms, self.spaces.iter().map(Vec::len).sum());
        atoms.reserve(total);
        for (space, mut members) in self.spaces.into_iter().enumerate() {
            atoms.append(&mut members);
            self.sections.starts[space + 1] = atoms.len() as u32;
        }
        Ok(self.sections)
    }
}

fn with_bytes<'a, T: FromReader<'a>>(reader: &mut BinaryReader<'a>) -> Parsed<(T, &'a [u8])> {
    let (mut start, item) = (reader.clone(), reader.read()?);
    Ok((item, start.read_bytes(reader.current_position() - start.current_position())?))
}
