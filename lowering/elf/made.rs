//! The sections that the linker makes: what each is, how large, and what it holds.

use object::elf::{self, SectionFlags, SectionType};

use super::boundaries::Boundary;
use super::copies::Copies;
use super::dynamic::Dynamic;
use super::dynsym::DynamicSymbols;
use super::frames::Frames;
use super::got::{Got, Slots, Table};
use super::image::Image;
use super::loader::{self, Fixes};
use super::naming::Zone;
use super::program::Program;
use super::read::properties::gnu_note;
use super::relocations::scan::Needs;
use super::sections::{Section, SectionId, Sections};
use super::sframe;
use crate::dwarf::frame::header;
use crate::exports::elf::Strings;
use crate::lowering::link::output::Chunk;
use crate::lowering::link::pack::Align;
use crate::lowering::plan::elf::Interpreter;
use crate::model::error::{Error, Result, problem};

const UNLOADED: SectionFlags = SectionFlags(0);
const READ: SectionFlags = elf::SHF_ALLOC;
const WRITE: SectionFlags = SectionFlags(READ.0 | elf::SHF_WRITE.0);
const RUN: SectionFlags = SectionFlags(READ.0 | elf::SHF_EXECINSTR.0);
/// Stands for the size of an address.
const WORD: u64 = 0;

struct Description {
    made: Made,
    name: &'static str,
    kind: SectionType,
    flags: SectionFlags,
    align: u64,
    zone: Zone,
}

macro_rules! made {
    ($($made:ident $name:literal $kind:ident $flags:ident $align:tt $zone:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Made { $($made),* }

        const ALL: &[Description] = &[$(Description {
            made: Made::$made, name: $name, kind: elf::$kind, flags: $flags, align: $align, zone: Zone::$zone,
        }),*];
    };
}

made! {
    Interpreter    ".interp"            SHT_PROGBITS    READ     1    Interpreter;
    Properties     ".note.gnu.property" SHT_NOTE        READ     WORD Notes;
    BuildId        ".note.gnu.build-id" SHT_NOTE        READ     4    Notes;
    SysvHash       ".hash"              SHT_HASH        READ     4    LoaderTables;
    GnuHash        ".gnu.hash"          SHT_GNU_HASH    READ     WORD LoaderTables;
    Symbols        ".dynsym"            SHT_DYNSYM      READ     WORD LoaderTables;
    Strings        ".dynstr"            SHT_STRTAB      READ     1    LoaderTables;
    Versions       ".gnu.version"       SHT_GNU_VERSYM  READ     2    LoaderTables;
    OwnVersions    ".gnu.version_d"     SHT_GNU_VERDEF  READ     4    LoaderTables;
    NeededVersions ".gnu.version_r"     SHT_GNU_VERNEED READ     4    LoaderTables;
    Fixes          ".rela.dyn"          SHT_RELA        READ     WORD LoaderTables;
    StubFixes      ".rela.plt"          SHT_RELA        READ     WORD LoaderTables;
    PackedFixes    ".relr.dyn"          SHT_RELR        READ     WORD LoaderTables;
    FrameHeader    ".eh_frame_hdr"      SHT_PROGBITS    READ     4    Frames;
    Frames         ".eh_frame"          SHT_PROGBITS    READ     WORD Frames;
    SFrame         ".sframe"            SHT_PROGBITS    READ     8    Frames;
    Plt            ".plt"               SHT_PROGBITS    RUN      16   Code;
    SecondPlt      ".plt.sec"           SHT_PROGBITS    RUN      16   Code;
    Dynamic        ".dynamic"           SHT_DYNAMIC     WRITE    WORD Relro;
    Got            ".got"               SHT_PROGBITS    WRITE    WORD Relro;
    GotPlt         ".got.plt"           SHT_PROGBITS    WRITE    WORD Relro;
    ConstantCopies ".bss.rel.ro"        SHT_NOBITS      WRITE    1    RelroZeros;
    RelroPadding   ".relro_padding"     SHT_NOBITS      WRITE    1    RelroPadding;
    Copies         ".dynbss"            SHT_NOBITS      WRITE    1    Zeros;
    StackNote      ".note.GNU-stack"    SHT_PROGBITS    UNLOADED 1    Unloaded;
}

impl Made {
    pub fn id(self) -> SectionId {
        SectionId(self as u32)
    }

    pub fn of(id: SectionId) -> Option<Self> {
        ALL.get(id.index()).map(|description| description.made)
    }

    pub fn has_name(name: &[u8]) -> bool {
        ALL.iter().any(|description| description.name.as_bytes() == name)
    }

    pub fn zone(self) -> Zone {
        ALL[self as usize].zone
    }

    /// All of them, empty.
    pub fn sections<'a>(program: &Program<'_>) -> impl Iterator<Item = Section<'a>> {
        let (word, encoder) = (program.machine.word, program.machine.encoder());
        ALL.iter().map(move |&Description { made, name, kind, flags, align, .. }| {
            let entry_size = match made {
                Self::SysvHash => 4,
                Self::Versions => 2,
                Self::Symbols => encoder.sym_size(),
                Self::Fixes | Self::StubFixes => encoder.rel_size(true),
                Self::PackedFixes | Self::Got | Self::GotPlt => word,
                Self::Dynamic => encoder.dyn_size(),
                _ => 0,
            };
            let align = Align::of(if align == WORD { word } else { align });
            Section { entry_size, align, ..Section::new(name.as_bytes(), kind, flags) }
        })
    }

    /// The section that its header links to.
    pub fn link(self) -> Option<Self> {
        match self {
            Self::Symbols | Self::OwnVersions | Self::NeededVersions | Self::Dynamic => Some(Self::Strings),
            Self::SysvHash | Self::GnuHash | Self::Versions | Self::Fixes | Self::StubFixes => Some(Self::Symbols),
            _ => None,
        }
    }

    /// Its contents, for a file in which it starts at `offset`.
    pub fn chunks<'i>(self, image: &'i Image<'_, '_>, offset: u64) -> Vec<Chunk<'i>> {
        let (tables, section, machine) = (image.tables, &image.sections[self.id()], image.program.machine);
        let whole = |fill: fn(&Image<'_, '_>, &mut Vec<u8>)| {
            vec![Chunk::new(offset, section.size, move |out| {
                fill(image, out);
                Ok(())
            })]
        };
        match self {
            Self::Symbols => tables.symbols.iter().flat_map(|symbols| symbols.chunks(image, offset)).collect(),
            Self::Strings => tables.symbols.iter().flat_map(|symbols| symbols.names(image.program, offset)).collect(),
            Self::GnuHash => {
                whole(|image, out| image.tables.symbols.iter().for_each(|it| it.tables.write_gnu_hash(out)))
            }
            Self::Versions => {
                whole(|image, out| image.tables.symbols.iter().for_each(|it| it.tables.write_versions(out)))
            }
            Self::Fixes => tables.fixes.chunks(image, offset).collect(),
            Self::StubFixes => whole(loader::write_for_stubs),
            Self::PackedFixes => Chunk::rows(offset, machine.word, &tables.fixes.packed, |it, out| {
                machine.push_word(out, it.word(image))
            })
            .collect(),
            Self::FrameHeader => whole(|image, out| image.frames.write_header(image, out)),
            Self::Frames => image.frames.chunks(image, offset).collect(),
            Self::Plt => vec![Chunk::new(offset, section.size, |out| tables.got.write_stubs(image, out))],
            Self::SFrame => vec![Chunk::new(offset, section.size, |out| sframe::write(image, out))],
            Self::SecondPlt => vec![Chunk::new(offset, section.size, |out| tables.got.write_second_plt(image, out))],
            Self::Dynamic => vec![Chunk::new(offset, section.size, |out| tables.dynamic.write(image, out))],
            Self::Got => {
                Chunk::rows(offset, machine.word, &tables.got.words, |it, out| machine.push_word(out, it.value(image)))
                    .collect()
            }
            Self::GotPlt => whole(|image, out| image.tables.got.write_stub_slots(image, out)),
            _ => Chunk::slices(offset, &section.bytes).collect(),
        }
    }
}

/// What the linker's sections are written from.
pub struct Tables<'a> {
    pub slots: Slots,
    pub got: Got,
    pub copies: Copies,
    pub fixes: Fixes<'a>,
    pub symbols: Option<DynamicSymbols<'a>>,
    pub dynamic: Dynamic,
}

impl<'a> Tables<'a> {
    /// Also gives each of the linker's sections its size. One that has none stays out of the file.
    pub fn build(
        program: &Program<'a>,
        needs: Needs<'a>,
        frames: &Frames,
        sections: &mut Sections<'a>,
    ) -> Result<Self> {
        let Needs { slots, offset_entries, moved, named, got: counts_from_got } = needs;
        let counts_from_got = counts_from_got || program.boundaries.contains(&Boundary::Got);
        let (got, mut strings) = (Got::new(program, &slots, offset_entries, counts_from_got), Strings::default());
        let copies = Copies::make(program, slots.table(Table::Copy as usize), sections)?;
        let fixes = Fixes::new(program, sections, &got, &copies, [moved, named]);
        let mut dynamic = Dynamic::new(program, &mut strings);
        let symbols = || DynamicSymbols::new(program, &slots, &copies, !fixes.packed.is_empty(), strings);
        let symbols = program.shape.has_dynamic_section().then(symbols).transpose()?;
        let mut tables = Self { slots, got, copies, fixes, symbols, dynamic: Dynamic::default() };

        for (made, bytes) in tables.fixed_contents(program)? {
            let section = &mut sections.list[made.id().index()];
            (section.size, section.bytes) = (bytes.len() as u64, bytes);
        }
        let has_got = (counts_from_got && program.machine.got == Made::GotPlt) || !tables.got.stubs.is_empty();
        let has_header = program.plan.elf.eh_frame_hdr && frames.size() != 0;
        let rows = |made: Made, count: usize| (made, sections[made.id()].entry_size * count as u64);
        let symbols = tables.symbols.as_ref().map(|symbols| &symbols.tables);
        let sizes = [
            rows(Made::Symbols, symbols.map_or(0, |it| it.rows.len() + 1)),
            rows(Made::Versions, symbols.filter(|it| !it.versions.is_empty()).map_or(0, |it| it.rows.len() + 1)),
            (Made::Strings, symbols.map_or(0, |it| it.strings_size())),
            (Made::GnuHash, symbols.map_or(0, |it| it.gnu_hash_size())),
            rows(Made::Fixes, tables.fixes.count()),
            rows(Made::StubFixes, tables.got.stubs.len()),
            rows(Made::PackedFixes, tables.fixes.packed.len()),
            rows(Made::Got, tables.got.words.len()),
            (Made::GotPlt, if has_got { tables.got.stub_slots_size() } else { 0 }),
            (Made::Plt, tables.got.stubs_size()),
            (Made::SecondPlt, tables.got.second_plt_size()),
            (Made::SFrame, sframe::size(program, sections)),
            (Made::Frames, frames.size()),
            (Made::FrameHeader, if has_header { header::size(frames.function_count) } else { 0 }),
        ];
        sizes.into_iter().for_each(|(made, size)| sections.list[made.id().index()].size = size);
        if program.shape.has_dynamic_section() {
            sections.list[Made::Dynamic.id().index()].size = dynamic.finish(program, sections, &tables);
        }
        sections.list[Made::SFrame.id().index()].kind = sframe::kind(program);
        if program.has_executable_stack() {
            sections.list[Made::StackNote.id().index()].flags = elf::SHF_EXECINSTR;
        }
        Ok(Self { dynamic, ..tables })
    }

    fn fixed_contents(&mut self, program: &Program<'_>) -> Result<Vec<(Made, Vec<u8>)>> {
        let build_id = program.plan.build_id.placeholder().map(|id| gnu_note(elf::NT_GNU_BUILD_ID, &id));
        let mut contents = vec![
            (Made::Interpreter, interpreter(program)?.map(|path| [path, &[0]].concat()).unwrap_or_default()),
            (Made::Properties, program.properties.note(program.machine)),
            (Made::BuildId, build_id.unwrap_or_default()),
        ];
        if let Some(DynamicSymbols { tables, .. }) = &mut self.symbols {
            let parts = [
                (Made::SysvHash, &mut tables.sysv_hash),
                (Made::OwnVersions, &mut tables.versions.definitions),
                (Made::NeededVersions, &mut tables.versions.needs),
            ];
            contents.extend(parts.map(|(made, bytes)| (made, std::mem::take(bytes))));
        }
        Ok(contents)
    }
}

fn interpreter<'a>(program: &Program<'a>) -> Result<Option<&'a [u8]>> {
    let target = program.target;
    match &program.plan.elf.interpreter {
        _ if program.shape.shared || !program.shape.loaded => Ok(None),
        Interpreter::None => Ok(None),
        Interpreter::Named(path) => Ok(Some(path.as_encoded_bytes())),
        Interpreter::Usual => target.interpreter(program.abi).map(|path| Some(path.as_bytes())).ok_or_else(|| {
            Error::usage(problem!("{target} has no loader for shared libraries", "name a C runtime with --env"))
        }),
    }
}
