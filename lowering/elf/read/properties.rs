//! GNU property notes: what an object's code needs from the processor, and what it is ready for.

use std::collections::BTreeMap;

use object::elf;
use object::read::elf::SectionHeader as _;

use super::object::Object;
use super::{LE, SectionHeader, build_attributes};
use crate::lowering::elf::machine::Machine;
use crate::lowering::link::inputs::File;
use crate::lowering::link::report::damaged;
use crate::lowering::plan::elf::ElfOptions;
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::names::text;
use crate::model::target::Arch;

const PAUTH_ABI: elf::GnuPropertyType = elf::GnuPropertyType(0xc000_0001);

/// The properties that are sets of 32 bits, by type.
#[derive(Default)]
pub struct Properties(BTreeMap<u32, u32>);

impl Properties {
    pub fn read(&mut self, object: &Object<'_>, header: &SectionHeader) -> Result<()> {
        let mut signs_pointers = false;
        let mut read = || -> object::Result<()> {
            for note in header.notes(LE, object.file.bytes)?.into_iter().flatten() {
                for property in note?.gnu_properties(LE).into_iter().flatten() {
                    let property = property?;
                    if property.pr_type() == PAUTH_ABI && property.pr_data().iter().any(|&byte| byte != 0) {
                        signs_pointers = true;
                    } else if let Ok(bits) = property.pr_data().try_into() {
                        *self.0.entry(property.pr_type().0).or_default() |= u32::from_le_bytes(bits);
                    }
                }
            }
            Ok(())
        };
        read().map_err(|error| damaged(object.file, error))?;
        let is_aarch64 = super::arch(object.file)? == Ok(Arch::Aarch64);
        if signs_pointers && is_aarch64 { Err(no_pauth_abi(object.file)) } else { Ok(()) }
    }

    /// Reads AArch64's build attributes, whose feature bits are used if the object's property note has none.
    pub fn read_attributes(&mut self, file: File<'_>, bytes: &[u8]) -> Result<()> {
        let found = build_attributes::read(bytes).map_err(|_| damaged(file, "its build attributes are cut short"))?;
        if found.signs_pointers {
            return Err(no_pauth_abi(file));
        } else if let Some(name) = found.unknown.map(text) {
            let problem = format!("it requires the build attributes {name}, which are not supported");
            return Err(Error::unsupported(Problem::new(problem, "build it without them").at(file)));
        }
        if found.features != 0 {
            self.0.entry(elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND.0).or_insert(found.features);
        }
        Ok(())
    }

    /// Merges the objects' properties. "Supports" bits are ANDed and "needs" bits are ORed; the numeric range of a
    /// property's type says which kind it is.
    pub fn combine<'p>(machine: &Machine, all: impl Iterator<Item = &'p Self> + Clone, options: &ElfOptions) -> Self {
        let mut combined: BTreeMap<_, _> = all.clone().flat_map(|one| &one.0).map(|(&kind, _)| (kind, 0)).collect();
        for (&kind, bits) in &mut combined {
            let each = all.clone().map(|one| one.0.get(&kind).copied().unwrap_or(0));
            *bits = match kind {
                0xb000_8000..=0xb000_ffff | 0xc000_8000..=0xc000_ffff => each.fold(0, |all, one| all | one),
                0xb000_0000..=0xb000_7fff => each.fold(!0, |all, one| all & one),
                _ if kind == machine.features.0 => each.fold(machine.known_features, |all, one| all & one),
                _ => 0,
            };
        }
        *combined.entry(machine.features.0).or_default() |= options.force_features;
        if machine.arch == Arch::X86_64 {
            *combined.entry(elf::GNU_PROPERTY_X86_ISA_1_NEEDED.0).or_default() |= options.x86_64_levels;
        }
        combined.retain(|_, bits| *bits != 0);
        Self(combined)
    }

    pub fn get(&self, kind: elf::GnuPropertyType) -> u32 {
        self.0.get(&kind.0).copied().unwrap_or(0)
    }

    /// The contents of `.note.gnu.property`, or no bytes if there are no properties.
    pub fn note(&self, machine: &Machine) -> Vec<u8> {
        let mut body = Vec::new();
        for (&kind, &bits) in &self.0 {
            body.extend([kind, 4, bits].map(u32::to_le_bytes).as_flattened());
            body.resize(body.len().next_multiple_of(machine.word as usize), 0);
        }
        if body.is_empty() { body } else { gnu_note(elf::NT_GNU_PROPERTY_TYPE_0, &body) }
    }
}

fn no_pauth_abi(file: File<'_>) -> Error {
    Error::unsupported(problem!("the PAuth ABI is not supported", "compile for the ordinary one").at(file))
}

/// Where a GNU note's body starts.
pub const NOTE_HEADER_SIZE: u64 = 16;

pub fn gnu_note(kind: elf::NoteType, body: &[u8]) -> Vec<u8> {
    note(*b"GNU\0", kind, body)
}

pub fn note(owner: [u8; 4], kind: elf::NoteType, body: &[u8]) -> Vec<u8> {
    let header = [4, body.len() as u32, kind.0].map(u32::to_le_bytes);
    let mut note = [header.as_flattened(), &owner, body].concat();
    note.resize(note.len().next_multiple_of(4), 0);
    note
}
