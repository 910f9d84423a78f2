//! Reads Mach-O files. Whatever later phases index with is checked here.

pub mod atoms;
mod clients;
pub mod dwarf;
mod history;
pub mod library;
pub mod object;
mod records;
pub mod relocations;
pub mod search;
pub mod symbol;
pub mod thread_locals;
pub mod unwind;

use std::fmt::Display;

use ::object::read::macho::{LoadCommandData, MachHeader};
use ::object::{LittleEndian, macho};

use super::machine::Cpu;
use crate::exports::macho::tbd;
use crate::lowering::link::inputs::{File, is_bitcode};
use crate::lowering::link::report::{foreign, only_lto};
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::target::Arch;

pub const LE: LittleEndian = LittleEndian;
pub type Header = macho::MachHeader64<LittleEndian>;
pub type Command<'a> = LoadCommandData<'a, LittleEndian>;

/// What is wrong with a file. `of` adds the file's name.
pub struct Damage(String);

impl<T: Display> From<T> for Damage {
    fn from(problem: T) -> Self {
        Self(problem.to_string())
    }
}

impl Damage {
    pub fn of(self, file: impl Display) -> Error {
        Error::input(file, Problem::new(self.0, "rebuild it"))
    }
}

pub fn is_native(bytes: &[u8]) -> bool {
    matches!(bytes, [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..]) || is_bitcode(bytes) || tbd::is_stub(bytes)
}

pub fn is_library(file: File<'_>) -> bool {
    tbd::is_stub(file.bytes) || Header::parse(file.bytes, 0).is_ok_and(|it| it.filetype(LE) != macho::MH_OBJECT)
}

/// The processor that a header names, if it is a supported one.
fn cpu(bytes: &[u8]) -> Option<Cpu> {
    let found = Header::parse(bytes, 0).ok()?.cputype(LE);
    Cpu::ALL.into_iter().find(|cpu| cpu.types().0 == found)
}

/// The architecture that a link with no `-arch` takes from a file. Most text stubs serve both processors, and so give
/// `None`.
pub fn stated_arch(file: File<'_>) -> Result<Option<Arch>> {
    match (cpu(file.bytes), file.bytes) {
        (None, &[0xce | 0xcf, 0xfa, 0xed, 0xfe, a, b, c, d, ..]) => {
            let found = macho::CpuType(u32::from_le_bytes([a, b, c, d]));
            Err(Error::unsupported(problem!("{file} is built for {found:?}", "rebuild it for arm64 or x86_64")))
        }
        (None, bytes) if tbd::is_stub(bytes) => {
            let served = Cpu::ALL.map(Cpu::arch).into_iter().filter(|&arch| tbd::parse(bytes, "", arch).is_ok());
            Ok(if let [only] = Vec::from_iter(served)[..] { Some(only) } else { None })
        }
        (found, _) => Ok(found.map(Cpu::arch)),
    }
}

/// The header and the load commands of a file for macOS on this architecture.
pub fn open<'a>(file: File<'a>, wanted: Cpu) -> Result<(&'a Header, Vec<Command<'a>>)> {
    if is_bitcode(file.bytes) {
        return Err(only_lto(file, "without -flto"));
    }
    if file.bytes.first() == Some(&0xce) {
        return Err(foreign(file, "a 32-bit processor", wanted.arch()));
    }
    let (header, commands) = commands(file.bytes).map_err(|damage| damage.of(file))?;
    let is_arm64e = header.cpusubtype(LE).0 as u8 == macho::CPU_SUBTYPE_ARM64E.0 as u8;
    match cpu(file.bytes) {
        None => return Err(foreign(file, format_args!("{:?}", header.cputype(LE)), wanted.arch())),
        Some(found) if found != wanted => return Err(foreign(file, found.arch(), wanted.arch())),
        Some(Cpu::Arm64) if is_arm64e && header.filetype(LE) == macho::MH_OBJECT => {
            return Err(foreign(file, "arm64e", wanted.arch()));
        }
        Some(_) => {}
    }
    // A library may serve several platforms.
    let platforms: Vec<_> = commands.iter().filter_map(platform).collect();
    match platforms.first() {
        Some(other) if !platforms.contains(&macho::PLATFORM_MACOS) => Err(foreign(file, format!("{other:?}"), "macOS")),
        _ => Ok((header, commands)),
    }
}

fn commands(bytes: &[u8]) -> Result<(&Header, Vec<Command<'_>>), Damage> {
    let header = Header::parse(bytes, 0)?;
    Ok((header, header.load_commands(LE, bytes, 0)?.collect::<Result<_, _>>()?))
}

fn platform(command: &Command<'_>) -> Option<macho::Platform> {
    match command.cmd() {
        macho::LC_BUILD_VERSION => Some(command.data::<macho::BuildVersionCommand<_>>().ok()?.platform.get(LE)),
        macho::LC_VERSION_MIN_MACOSX => Some(macho::PLATFORM_MACOS),
        macho::LC_VERSION_MIN_IPHONEOS => Some(macho::PLATFORM_IOS),
        macho::LC_VERSION_MIN_TVOS => Some(macho::PLATFORM_TVOS),
        macho::LC_VERSION_MIN_WATCHOS => Some(macho::PLATFORM_WATCHOS),
        _ => None,
    }
}

/// The bytes before the first zero, or all of them.
#[inline]
pub fn until_zero(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// The `size` bytes at `offset`, checked against the file's end. `what` names them in the error.
fn part<'a>(bytes: &'a [u8], offset: u32, size: u64, what: &str) -> Result<&'a [u8], Damage> {
    let part = bytes.get(offset as usize..).and_then(|rest| rest.get(..size.try_into().ok()?));
    part.or((size == 0).then_some(&[])).ok_or_else(|| format!("{what} lies past the file's end").into())
}

fn table<'a, T: ::object::Pod>(bytes: &'a [u8], offset: u32, count: u32, what: &str) -> Result<&'a [T], Damage> {
    let bytes = part(bytes, offset, u64::from(count) * size_of::<T>() as u64, what)?;
    ::object::pod::slice_from_all_bytes(bytes).map_err(|()| format!("{what} is misaligned").into())
}
