//! Lays out linear memory: the stack, the data and the start of the heap.

use wasm_encoder::MemoryType;

use super::placement::{THREAD_DATA, ZEROS};
use super::sections::Joined;
use crate::lowering::link::pack::Align;
use crate::lowering::plan::wasm::MemoryOptions;
use crate::lowering::wasm::read::object::Atom;
use crate::lowering::wasm::symbols::features::Features;
use crate::lowering::wasm::symbols::linker_defined::{self, LinkerDefined, START_PREFIX};
use crate::lowering::wasm::symbols::program::Program;
use crate::model::error::{Error, Result, problem};

/// The alignment of the stack and of the heap.
const ALIGNMENT: u64 = 16;
/// Where data starts if no stack lies below it, so that a small offset from a null pointer hits nothing.
const USUAL_BASE: u64 = 1024;
const ADDRESS_SPACE: u64 = 1 << 32;

/// How a segment's bytes reach memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loading {
    /// Not at all: the bytes are zeros, as a new memory's are.
    Needless,
    /// The host copies the bytes for each instance.
    Active,
    /// Only the first instance copies the bytes, so that a later thread's instance does not reset the program's data.
    Passive,
    /// Start-up code fills the segment with zeros, since an imported memory may have been used.
    Filled,
}

pub struct Segment<'a> {
    pub contents: Joined<'a>,
    pub address: u32,
    pub loading: Loading,
}

impl Segment<'_> {
    pub fn is_thread_local(&self) -> bool {
        self.contents.name == THREAD_DATA.as_bytes()
    }

    pub fn is_in_file(&self) -> bool {
        matches!(self.loading, Loading::Active | Loading::Passive)
    }
}

pub struct Memory<'a> {
    pub segments: Vec<Segment<'a>>,
    pub ty: MemoryType,
    pub stack_top: u32,
    /// In a shared memory, the address of the word that says whether the data has been loaded.
    pub flag: Option<u32>,
}

impl<'a> Memory<'a> {
    pub fn lay_out(program: &mut Program<'a>, data: Vec<Joined<'a>>, features: &Features<'_>) -> Result<Self> {
        let options = &program.options.memory;
        let stack_size = multiple("-z stack-size", options.stack_size, ALIGNMENT)?;
        let data_start = options.global_base.unwrap_or(if options.stack_first { stack_size } else { USUAL_BASE });
        if options.stack_first && data_start < stack_size {
            let problem = format!("--global-base {data_start} lies within the stack, which ends at {stack_size}");
            return Err(Error::placement(problem!("{problem}", "raise it, or pass --no-stack-first")));
        }
        let mut next = Cursor(data_start);
        let mut segments = Vec::new();
        for contents in data {
            let address = next.take(contents.align, contents.size)?;
            contents.members.iter().for_each(|member| program.atom_mut(member.atom).place += address);
            segments.push(Segment { loading: loading(&contents, options, features), contents, address });
        }
        let loads_once = options.shared && segments.iter().any(|segment| segment.loading != Loading::Needless);
        let flag = loads_once.then(|| next.take(Align::of(4), 4)).transpose()?;
        let data_end = next.take(Align::BYTE, 0)?;
        let stack_low = if options.stack_first { 0 } else { next.take(Align::of(ALIGNMENT), stack_size)? };
        let heap_start = next.take(Align::of(ALIGNMENT), 0)?;
        let (ty, stack_top) = (memory_type(options, heap_start.into())?, stack_low + stack_size as u32);

        for (symbol, address) in [
            (LinkerDefined::Handle, data_start as u32),
            (LinkerDefined::DataStart, data_start as u32),
            (LinkerDefined::DataEnd, data_end),
            (LinkerDefined::StackLow, stack_low),
            (LinkerDefined::StackHigh, stack_top),
            (LinkerDefined::HeapStart, heap_start),
            (LinkerDefined::HeapEnd, (ty.minimum * options.page_size) as u32),
            (LinkerDefined::FirstPageEnd, options.page_size as u32),
        ] {
            program.atom_mut(symbol.atom()).place = address;
        }
        place_boundaries(&mut program.objects[0].atoms, &segments);
        Ok(Self { segments, ty, stack_top, flag })
    }

    /// The segments that the file holds, in the order that numbers them.
    pub fn in_file(&self) -> impl Iterator<Item = &Segment<'a>> {
        self.segments.iter().filter(|segment| segment.is_in_file())
    }

    /// The first thread's TLS block, which is also the template for other threads. It is always the first segment.
    pub fn thread_block(&self) -> Option<&Segment<'a>> {
        self.segments.first().filter(|segment| segment.is_thread_local())
    }

    /// The address of `thread_block`, or 0 if there are no thread-locals.
    pub fn thread_base(&self) -> u32 {
        self.thread_block().map_or(0, |block| block.address)
    }
}

struct Cursor(u64);

impl Cursor {
    fn take(&mut self, align: Align, size: u64) -> Result<u32> {
        let start = align.up(self.0);
        self.0 = start.saturating_add(size);
        if self.0 >= ADDRESS_SPACE {
            return Err(Error::limit("the stack and the data need more memory than wasm32's limit of 4 GiB"));
        }
        Ok(start as u32)
    }
}

fn loading(contents: &Joined<'_>, options: &MemoryOptions, features: &Features<'_>) -> Loading {
    match contents.name == ZEROS.as_bytes() {
        _ if contents.size == 0 => Loading::Needless,
        true if options.import.is_none() => Loading::Needless,
        true if options.shared || features.has("bulk-memory") => Loading::Filled,
        _ if options.shared => Loading::Passive,
        _ => Loading::Active,
    }
}

fn place_boundaries(own: &mut [Atom<'_>], segments: &[Segment<'_>]) {
    let by_name: foldhash::HashMap<_, _> = segments.iter().map(|segment| (segment.contents.name, segment)).collect();
    for atom in own {
        if let Some(segment) = linker_defined::bounded(atom).and_then(|name| by_name.get(name.as_bytes())) {
            atom.place =
                segment.address + if atom.name.starts_with(START_PREFIX) { 0 } else { segment.contents.size as u32 };
        }
    }
}

fn multiple(option: &str, size: u64, unit: u64) -> Result<u64> {
    if size.is_multiple_of(unit) && size <= ADDRESS_SPACE {
        return Ok(size);
    }
    Err(Error::limit(format!("{option}={size}: give a multiple of {unit} bytes of memory, up to 4 GiB")))
}

fn memory_type(options: &MemoryOptions, heap_start: u64) -> Result<MemoryType> {
    let page = options.page_size;
    let at_least = |option: &str, size: u64, needed: u64| match multiple(option, size, page)? {
        size if size >= needed => Ok(size),
        _ => Err(Error::placement(format!("{option}={size} is too small: the module needs {needed} bytes of memory"))),
    };
    let needed = heap_start + multiple("--initial-heap", options.initial_heap, page)?;
    let initial = at_least("--initial-memory", options.initial.unwrap_or(needed.next_multiple_of(page)), needed)?;
    let stated = options.maximum.map(|maximum| at_least("--max-memory", maximum, initial)).transpose()?;
    let maximum = stated.or((options.shared || !options.growable).then_some(initial));
    Ok(MemoryType {
        minimum: initial / page,
        maximum: maximum.map(|maximum| maximum / page),
        memory64: false,
        shared: options.shared,
        page_size_log2: (page != MemoryOptions::USUAL_PAGE).then_some(page.ilog2()),
    })
}
