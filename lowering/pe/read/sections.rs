//! An input section. In COFF that is the atom: the unit that is kept or dropped whole.

use hashbrown::HashMap;
use object::pe::{self, ImageSectionHeader, SectionFlags};

use super::LE;
use super::object::Object;
use crate::dwarf::compress::{self, Compression};
use crate::files::Store;
use crate::lowering::constant_time::MARK;
use crate::lowering::link::inputs::File;
use crate::lowering::link::inputs::lto::check_fat_object;
use crate::lowering::link::pack::Align;
use crate::lowering::link::report::damaged;
use crate::lowering::pe::machine::Machine;
use crate::model::error::{Error, Result};
use crate::model::limits::MAX_PE_SIZE;
use crate::model::names::text;
use crate::model::target::Target;
use crate::tls::pe::TEMPLATE;

pub type Relocation = pe::ImageRelocation;

pub const CODE: SectionFlags = pe::IMAGE_SCN_CNT_CODE.with(pe::IMAGE_SCN_MEM_READ).with(pe::IMAGE_SCN_MEM_EXECUTE);
pub const CONSTANT: SectionFlags = pe::IMAGE_SCN_CNT_INITIALIZED_DATA.with(pe::IMAGE_SCN_MEM_READ);
pub const DATA: SectionFlags = CONSTANT.with(pe::IMAGE_SCN_MEM_WRITE);
pub const ZEROED: SectionFlags =
    pe::IMAGE_SCN_CNT_UNINITIALIZED_DATA.with(pe::IMAGE_SCN_MEM_READ).with(pe::IMAGE_SCN_MEM_WRITE);
pub const DISCARDABLE: SectionFlags = CONSTANT.with(pe::IMAGE_SCN_MEM_DISCARDABLE);

/// The section of the export table.
pub const EXPORTS: &[u8] = b".edata";

/// Ends the name of a neutral object's section that is to be kept, since COFF has no flag for that.
pub const KEPT_SUFFIX: &str = ".kept";

/// The index that ends a linked list of followers or of frames.
pub const END: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct InputSection<'a> {
    pub name: &'a [u8],
    /// Empty if the section is all zeros, or is synthetic and not yet filled.
    pub bytes: &'a [u8],
    pub relocations: &'a [Relocation],
    pub size: u32,
    pub flags: SectionFlags,
    pub align: Align,
    pub class: Class,
    pub hold: Hold,
    pub state: State,
    pub edge: Edge,
    /// The COMDAT selection, once the section symbol has been read. It is 0 for any other section.
    pub selection: pe::ComdatSelection,
    /// Whether a symbol names the COMDAT.
    pub has_leader: bool,
    /// Whether it is marked as constant-time.
    pub is_constant_time: bool,
    /// The head of the list of its associative sections, which are kept or dropped with it.
    pub first_follower: u32,
    /// For an associative section, the next follower of the same parent.
    pub next_follower: u32,
    /// The head of the list of its functions' entries in `.pdata`.
    pub first_frame: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Loaded,
    /// DWARF. It keeps nothing alive.
    Debug,
    /// `.pdata`, whose entries are kept or dropped one by one, each with its function.
    Frames,
    /// A tree of resources, which is joined with any others.
    Resources,
    Directives,
    /// A list of symbols, for Control Flow Guard.
    Guard,
    /// Left out of the image. Most such sections are meant for other tools.
    Skipped,
}

/// What keeps a section from garbage collection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    Always,
    /// Kept if referred to, or if garbage collection is off.
    Use,
    /// Kept only if referred to or associated with a live section, even when garbage collection is off.
    Need,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// Never to be kept: another COMDAT copy was chosen, or the link makes a replacement.
    Discarded,
    Unused,
    Live,
    /// In use, but a twin's bytes, relocations and frames stand for its own.
    Folded,
}

/// Where a section lies among those with its stem. Only synthetic sections, and the start that a neutral object
/// marks, lie at the ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Edge {
    First,
    Inside,
    Last,
}

impl<'a> InputSection<'a> {
    pub fn new(name: &'a [u8], flags: SectionFlags, align: u64, bytes: &'a [u8]) -> Self {
        Self {
            name,
            bytes,
            relocations: &[],
            size: bytes.len() as u32,
            flags,
            align: Align::of(align),
            class: Class::Loaded,
            hold: Hold::Always,
            state: State::Unused,
            edge: Edge::Inside,
            selection: pe::ComdatSelection(0),
            has_leader: false,
            is_constant_time: false,
            first_follower: END,
            next_follower: END,
            first_frame: END,
        }
    }

    #[inline]
    pub fn is(&self, flags: SectionFlags) -> bool {
        self.flags.intersects(flags)
    }

    #[inline]
    pub fn is_live(&self) -> bool {
        matches!(self.state, State::Live | State::Folded)
    }

    /// Whether its bytes go into the image as they are.
    #[inline]
    pub fn is_placed(&self) -> bool {
        self.is_live() && matches!(self.class, Class::Loaded | Class::Debug)
    }

    pub fn is_code(&self) -> bool {
        self.is(pe::IMAGE_SCN_MEM_EXECUTE)
    }

    #[inline]
    pub fn is_thread_local(&self) -> bool {
        self.name.starts_with(TEMPLATE) && self.stem() == TEMPLATE
    }

    /// The name's stem, which picks the output section before any merging, and the suffix, which orders the section
    /// there.
    #[inline]
    pub fn split_name(&self) -> (&'a [u8], &'a [u8]) {
        let ends = |(at, &byte): (usize, &u8)| byte == b'$' || (byte == b'.' && at != 0);
        self.name.split_at(self.name.iter().enumerate().position(ends).unwrap_or(self.name.len()))
    }

    pub fn stem(&self) -> &'a [u8] {
        self.split_name().0
    }

    /// Whether the section is plain code or data, and so not part of a list that a program walks, as `.CRT$XCU` is.
    #[inline]
    pub fn is_ordinary(&self) -> bool {
        Self::is_ordinary_stem(self.stem())
    }

    #[inline]
    pub fn is_ordinary_stem(stem: &[u8]) -> bool {
        matches!(stem, b".text" | b".data" | b".rdata" | b".xdata" | b".bss" | b".gcc_except_table")
    }
}

/// What reading an object needs to know of the link.
pub struct Opener<'a> {
    pub store: &'a Store,
    pub strip_debug: bool,
    pub machine: &'static Machine,
    pub target: Target,
    pub is_mingw: bool,
    /// The names that `--wrap` redirects, each with its replacement.
    pub wraps: HashMap<&'a [u8], &'a [u8]>,
}

impl<'a> Opener<'a> {
    /// link.exe's garbage collection drops only COMDATs. GNU ld's, which neutral objects follow, drops ordinary
    /// sections.
    pub fn section(&self, object: &Object<'a>, header: &'a ImageSectionHeader) -> Result<InputSection<'a>> {
        let (file, table, collect_all) = (object.file, &object.table, self.is_mingw || object.is_neutral);
        let name = table.section_name(header).ok_or_else(|| damaged(file, "a section's name is out of place"))?;
        let mut atom = InputSection::new(name, header.characteristics.get(LE), header.coff_alignment(), &[]);
        atom.class = self.class(&atom);
        if atom.class == Class::Skipped {
            if name == b".llvm.lto" {
                check_fat_object(file, header.coff_data(file.bytes).unwrap_or_default())?;
            }
            return Ok(atom);
        }
        let cut = |what: &str| damaged(file, format_args!("the {what} of {} lie outside it", text(name)));
        atom.bytes = header.coff_data(file.bytes).map_err(|()| cut("contents"))?;
        atom.size = header.size_of_raw_data.get(LE);
        if header.number_of_relocations.get(LE) != 0 {
            atom.relocations = header.coff_relocations(file.bytes).map_err(|_| cut("relocations"))?;
        }
        if atom.bytes.is_empty() && atom.size != 0 {
            if atom.class != Class::Loaded || !atom.relocations.is_empty() {
                return Err(cut("contents"));
            } else if u64::from(atom.size) > MAX_PE_SIZE {
                return Err(too_large(file, name));
            }
        }
        if atom.class == Class::Debug {
            // No padding is allowed: DWARF readers expect each unit to start where the previous one ends.
            (atom.align, atom.flags) = (Align::BYTE, DISCARDABLE | atom.flags & pe::IMAGE_SCN_LNK_COMDAT);
            self.decompress(file, &mut atom)?;
        } else if object.is_neutral && atom.size == 0 && atom.split_name().1 == b"$" && !atom.is_thread_local() {
            // The start of a section comes even before the parts that have no `$`, as MinGW's do not.
            atom.edge = Edge::First;
        } else if atom.class == Class::Loaded
            && !(object.is_neutral && name.ends_with(KEPT_SUFFIX.as_bytes()))
            && (atom.is(pe::IMAGE_SCN_LNK_COMDAT) || (collect_all && atom.is_ordinary()))
        {
            atom.hold = Hold::Use;
        }
        Ok(atom)
    }

    fn class(&self, atom: &InputSection<'_>) -> Class {
        match atom.stem() {
            b".drectve" => Class::Directives,
            b".gfids" | b".giats" | b".gljmp" | b".gehcont" => Class::Guard,
            _ if atom.is(pe::IMAGE_SCN_LNK_REMOVE | pe::IMAGE_SCN_LNK_INFO) => Class::Skipped,
            _ if atom.name == MARK.as_bytes() => Class::Skipped,
            b".pdata" => Class::Frames,
            b".rsrc" => Class::Resources,
            b".debug" | b".stab" | b".stabstr" | b".sxdata" | b".voltbl" | b".chks64" | b".llvm_addrsig" | b".llvm"
            | b".llvmbc" | b".llvmcmd" | b".note" | b".retplne" => Class::Skipped,
            b".gnu_debuglink" => Class::Skipped,
            b".gnu" if atom.name.starts_with(b".gnu.lto_") || atom.name.starts_with(b".gnu.debuglto_") => {
                Class::Skipped
            }
            stem if stem.starts_with(b".debug_") || stem.starts_with(b".zdebug_") => {
                if self.strip_debug || atom.name.ends_with(b".dwo") { Class::Skipped } else { Class::Debug }
            }
            _ => Class::Loaded,
        }
    }

    fn decompress(&self, file: File<'a>, atom: &mut InputSection<'a>) -> Result<()> {
        let Some(rest) = atom.name.strip_prefix(b".z") else { return Ok(()) };
        let name = std::mem::replace(&mut atom.name, self.store.keep([b".", rest].concat()));
        // binutils gives a `.zdebug_` name even to a section that it leaves uncompressed.
        let Some((size, stream)) = atom.bytes.strip_prefix(b"ZLIB").and_then(<[u8]>::split_first_chunk) else {
            return Ok(());
        };
        let (size, mut bytes) = (u64::from_be_bytes(*size), Vec::new());
        if size > MAX_PE_SIZE {
            return Err(too_large(file, name));
        }
        compress::decompress(Compression::Zlib, stream, size, &mut bytes)
            .map_err(|error| damaged(file, format_args!("{}: {error}", text(name))))?;
        (atom.size, atom.bytes) = (size as u32, self.store.keep(bytes));
        Ok(())
    }
}

fn too_large(file: File<'_>, section: &[u8]) -> Error {
    Error::input(file, format!("{} is past the limit of {} GiB on a PE image", text(section), MAX_PE_SIZE >> 30))
}
