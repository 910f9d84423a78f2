//! The values of options.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;

use object::macho::{self, Version, VmProt};

use super::State;
use crate::api::dialect::table::Value;
use crate::exports::macho::parse_version;
use crate::files::Store;
use crate::lowering::plan::LoadKind;
use crate::lowering::plan::macho::LARGEST_PAGE;
use crate::model::error::Result;
use crate::model::limits::MAX_ALIGNMENT;
use crate::model::names::os_string;
use crate::model::target::Arch;
use crate::model::text::{hex_number, to_utf8};

pub const ONLY_MACOS: &str = "only macOS is linked for";

pub fn arch(state: &mut State, value: Value<'_>) -> Result<()> {
    value.only(&["arm64", "x86_64"])?;
    state.plan.target.arch = if value.text == "arm64" { Arch::Aarch64 } else { Arch::X86_64 };
    state.has_arch = true;
    Ok(())
}

pub fn version(value: Value<'_>) -> Result<Version> {
    parse_version(value.text).ok_or_else(|| value.wrong("expected X[.Y[.Z]], up to 65535.255.255"))
}

pub fn platform_version(state: &mut State, values: &[Value<'_>]) -> Result<()> {
    if !matches!(&*values[0].text.to_ascii_lowercase(), "macos" | "macosx" | "1") {
        return Err(values[0].unsupported(ONLY_MACOS));
    }
    state.plan.macho.versions = Some((version(values[1])?, version(values[2])?));
    Ok(())
}

pub fn oldest(state: &mut State, value: Value<'_>) -> Result<()> {
    let (versions, oldest) = (&mut state.plan.macho.versions, version(value)?);
    *versions = Some((oldest, versions.map_or(oldest, |(_, sdk)| sdk.max(oldest))));
    Ok(())
}

pub fn sdk(state: &mut State, value: Value<'_>) -> Result<()> {
    let (versions, sdk) = (&mut state.plan.macho.versions, version(value)?);
    *versions = Some((versions.map_or(sdk, |(oldest, _)| oldest), sdk));
    Ok(())
}

/// Parses `A[.B[.C[.D[.E]]]]`, and packs it with 24 bits for A and 10 for each of the others.
pub fn source_version(state: &mut State, value: Value<'_>) -> Result<()> {
    let mut parts = value.text.split('.');
    let mut next = |packed: u64, bits: u32| {
        Some(packed << bits | parts.next().unwrap_or("0").parse().ok().filter(|it: &u64| it >> bits == 0)?)
    };
    let packed = [24, 10, 10, 10, 10].into_iter().try_fold(0, &mut next).filter(|_| parts.next().is_none());
    state.plan.macho.source_version =
        Some(packed.ok_or_else(|| value.wrong("expected up to five numbers, parted by dots"))?);
    Ok(())
}

/// ld64 reads every size as hexadecimal.
pub fn size(value: Value<'_>, most: u64) -> Result<u64> {
    let size = hex_number(value.text).filter(|&size| size <= most);
    size.ok_or_else(|| value.wrong(format!("expected a hexadecimal number, up to {most:#x}")))
}

/// A random (version 4) UUID. The randomness comes from `RandomState`, whose keys are random.
pub fn random_uuid() -> [u8; 16] {
    let [high, low] = [0, 1].map(|half| u128::from(RandomState::new().hash_one(half)));
    let mut uuid = (high << 64 | low).to_le_bytes();
    (uuid[6], uuid[8]) = (uuid[6] & 0xf | 0x40, uuid[8] & 0x3f | 0x80);
    uuid
}

pub fn stack_size(state: &mut State, value: Value<'_>) -> Result<()> {
    size(value, 1 << 40).map(|size| state.plan.macho.stack_size = size.next_multiple_of(LARGEST_PAGE))
}

/// `-filelist FILE[,FOLDER]`: each line of FILE is an input's path, relative to FOLDER.
pub fn file_list(state: &mut State, value: PathBuf) -> Result<()> {
    let (store, bytes) = (Store::default(), value.as_os_str().as_encoded_bytes());
    let (list, folder) = match bytes.iter().rposition(|&byte| byte == b',') {
        Some(at) if !store.exists(&value) => (os_string(&bytes[..at]).into(), os_string(&bytes[at + 1..]).into()),
        _ => (value, PathBuf::new()),
    };
    for line in to_utf8(&store.peek(&list)?).split(|byte| b"\r\n".contains(byte)).map(<[u8]>::trim_ascii) {
        if !line.is_empty() {
            state.file(folder.join(os_string(line)), LoadKind::Plain);
        }
    }
    state.plan.argument_files.push(list);
    Ok(())
}

pub fn dylib_file(state: &mut State, value: Value<'_>) -> Result<()> {
    let (name, path) = value.text.split_once(':').ok_or_else(|| value.wrong("expected INSTALL_NAME:PATH"))?;
    state.plan.macho.library_files.push((name.into(), path.into()));
    Ok(())
}

pub fn alias(state: &mut State, names: &[Value<'_>]) -> Result<()> {
    state.plan.macho.aliases.push((names[0].text.into(), names[1].text.into()));
    Ok(())
}

/// The first two values, as names of segments or sections.
pub fn names(values: &[Value<'_>]) -> Result<(String, String)> {
    Ok((name(values[0])?, name(values[1])?))
}

fn name(value: Value<'_>) -> Result<String> {
    match value.text {
        "__PAGEZERO" | "__LINKEDIT" => Err(value.wrong("only the linker fills that segment")),
        name if (1..=16).contains(&name.len()) => Ok(name.into()),
        _ => Err(value.wrong("a name takes 1 to 16 bytes")),
    }
}

pub fn create(state: &mut State, values: &[Value<'_>]) -> Result<()> {
    names(values).map(|name| state.plan.macho.created.push((name, values.get(2).map(|path| path.text.into()))))
}

pub fn align(state: &mut State, values: &[Value<'_>]) -> Result<()> {
    let (align, names) = (size(values[2], MAX_ALIGNMENT)?, names(values)?);
    if !align.is_power_of_two() {
        return Err(values[2].wrong("expected a power of two"));
    }
    state.plan.macho.alignments.push((names, align));
    Ok(())
}

pub fn rename_section(state: &mut State, values: &[Value<'_>]) -> Result<()> {
    state.plan.macho.section_names.push((names(values)?, names(&values[2..])?));
    Ok(())
}

pub fn protection(state: &mut State, values: &[Value<'_>]) -> Result<()> {
    let parse = |value: Value<'_>| {
        value.text.chars().try_fold(VmProt(0), |all, letter| match letter.to_ascii_lowercase() {
            'r' => Ok(all | macho::VM_PROT_READ),
            'w' => Ok(all | macho::VM_PROT_WRITE),
            'x' => Ok(all | macho::VM_PROT_EXECUTE),
            '-' => Ok(all),
            _ => Err(value.wrong("expected some of r, w, x and -")),
        })
    };
    state.plan.macho.protections.push((name(values[0])?, [parse(values[1])?, parse(values[2])?]));
    Ok(())
}
