//! Constant time: the mark that an object carries, and the two cells that tell a runtime about it.
//!
//! A format passes its definitions through `is_mark` and `refuse_global`, its objects through `spread`, and then
//! defines the `cells`. Where a marked object's function gives way to another object's copy, the format marks that
//! copy. The format leaves marked code unrelaxed, and tells `Map::rewrite` of what it had to change. It records `timing`
//! in each image, and describes its code to the `audit` through the trait in `code`.

pub mod audit;
pub mod code;
mod decode;
pub mod needs_dit;
mod scan;
pub mod section;

use std::fmt::Display;
use std::path::Path;

use foldhash::HashSet;
use object::{Object as _, ObjectSymbol as _, SymbolSection};
use rayon::prelude::*;

use self::needs_dit::NeedsDit;
use super::link::inputs::{File, Origin};
use super::link::job::Job;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};
use crate::model::names::text;
use crate::model::target::Kind;
use crate::model::timing::Timing;

/// The name of the mark's symbol, and of its section. It is spelled so in every format, even where C names get a leading underscore.
pub const MARK: &str = "__mach_needs_dit";

/// The cells' C names. The first is 1 if an object is marked, and the second if `--require-timing-mode` was given.
pub const CELLS: [&str; 2] = ["__mach_dit_required", "__mach_timing_mode_required"];

/// One hidden, read-only byte, which garbage collection keeps.
pub struct Cell {
    pub name: &'static str,
    pub bytes: &'static [u8; 1],
}

/// A quick test for whether a name could be the mark or a cell.
#[inline]
pub fn may_be_reserved(name: &[u8]) -> bool {
    name.starts_with(b"__mach_")
}

/// Whether a local definition is the mark. `absolute` is its value, if it lies in no section.
pub fn is_mark(file: impl Display, name: &[u8], absolute: Option<u64>) -> Result<bool> {
    if name == MARK.as_bytes() && absolute == Some(1) {
        return Ok(true);
    }
    refuse_global(file, name).map(|()| false)
}

/// Fails if this is a name that no input may define as a global.
pub fn refuse_global(file: impl Display, name: &[u8]) -> Result<()> {
    let problem = if name == MARK.as_bytes() {
        problem!("{MARK} has to be a local, absolute symbol of value 1", "define it with `.set {MARK}, 1`")
    } else if CELLS.iter().any(|cell| cell.as_bytes() == name) {
        Problem::new(format!("it defines {}, which only the linker may", text(name)), "declare it extern")
    } else {
        return Ok(());
    };
    Err(Error::input(file, problem))
}

/// Extends each mark to the whole of its Rust crate, adds those of `--needs-dit`, and tells the job of every object that is then marked.
///
/// rustc cuts a crate into codegen units as it pleases, and the mark lands in just one. Nothing need refer to that
/// unit, so its mark counts even if it is not extracted. `files` are all the inputs, and `objects` those that joined
/// the link.
pub fn spread<'a, 'o>(
    job: &mut Job<'_>,
    files: &[File<'a>],
    objects: impl Iterator<Item = (File<'a>, &'o mut bool)>,
) -> Result<()> {
    let objects: Vec<_> = objects.map(|(file, is_marked)| (file, Crate::of(file), is_marked)).collect();
    let units = || objects.iter().filter_map(|(file, home, is_marked)| Some((file, (*home)?, **is_marked)));
    let mut marked: HashSet<_> = units().filter(|&(.., is_marked)| is_marked).map(|(_, home, _)| home).collect();
    let in_doubt: HashSet<_> = units().map(|(_, home, _)| home).filter(|home| !marked.contains(home)).collect();
    if !in_doubt.is_empty() {
        let taken: HashSet<_> = units().map(|(file, ..)| file.bytes.as_ptr() as usize).collect();
        let is_left_out = |file: &&File<'_>| !taken.contains(&(file.bytes.as_ptr() as usize));
        let is_wanted = |file: &&File<'_>| Crate::of(**file).is_some_and(|home| in_doubt.contains(&home));
        let left_out = files.par_iter().filter(is_left_out).filter(is_wanted);
        for &file in left_out.filter(|file| holds_mark(file.bytes)).collect::<Vec<_>>() {
            marked.extend(Crate::of(file));
            if job.plan.kind == Kind::Object {
                job.warn(
                    DiagnosticKind::ConstantTime,
                    problem!(
                        "the output lacks its crate's constant-time mark, since nothing needs {file}",
                        "take the whole archive"
                    ),
                );
            }
        }
    }
    let members = files.iter().copied().filter(|file| file.mode.lazy && file.origin != Origin::Indirect);
    let named = NeedsDit::new(job.plan, objects.iter().map(|&(file, ..)| file).chain(members))?;
    for (file, home, is_marked) in objects {
        *is_marked |= home.is_some_and(|home| marked.contains(&home)) || named.marks(file);
        if *is_marked {
            job.mark(file);
        }
    }
    Ok(())
}

/// Identifies a Rust crate by the names of its codegen units. rustc names each `STEM.UNIT.rcgu.o`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Crate<'a> {
    /// The archive that holds the units, or else their folder.
    place: &'a Path,
    stem: &'a [u8],
}

impl<'a> Crate<'a> {
    fn of(file: File<'a>) -> Option<Self> {
        let path = file.member.unwrap_or(file.path.as_os_str().as_encoded_bytes()).strip_suffix(b".rcgu.o")?;
        let stem = path.rsplit(|byte| b"/\\".contains(byte)).next()?.split(|&byte| byte == b'.').next()?;
        Some(Self { place: if file.member.is_some() { file.path } else { file.path.parent()? }, stem })
    }
}

/// Whether an object has the mark. This is for members that are not extracted, so damage is no error.
pub fn holds_mark(bytes: &[u8]) -> bool {
    let is_it = |symbol: object::Symbol<'_, '_>| {
        symbol.section() == SymbolSection::Absolute && symbol.name_bytes() == Ok(MARK.as_bytes())
    };
    object::File::parse(bytes).is_ok_and(|object| object.section_by_name(MARK).is_some() || object.symbols().any(is_it))
}

/// The cells' values, once `spread` has run.
pub fn timing(job: &Job<'_>) -> Timing {
    Timing { dit_required: !job.marked().is_empty(), timing_mode_required: job.plan.require_timing_mode }
}

/// The cells that an image defines: those that are 1, and those that an input refers to.
pub fn cells(job: &mut Job<'_>, is_referred_to: impl Fn(&str) -> bool) -> Vec<Cell> {
    if job.plan.require_timing_mode && job.marked().is_empty() {
        job.warn(
            DiagnosticKind::ConstantTime,
            problem!(
                "the timing mode is required, but no object in the link is marked",
                "define {MARK} in the code that handles secrets, or name its files with --needs-dit"
            ),
        );
    }
    let facts = CELLS.into_iter().zip(timing(job).cells());
    let wanted = facts.filter(|&(name, holds)| holds || is_referred_to(name));
    wanted.map(|(name, holds)| Cell { name, bytes: if holds { &[1] } else { &[0] } }).collect()
}
