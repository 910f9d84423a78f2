//! `.riscv.attributes`: the extensions and conventions that an object was built with.

use std::collections::BTreeMap;

use object::elf;
use object::read::elf::AttributesSection;
use object::write::elf::AttributesWriter;

use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::{FileHeader, LE};
use crate::lowering::link::report::damaged;
use crate::model::error::{Error, Result, problem};
use crate::model::isa::riscv::{Extension, parse, spell};
use crate::model::names::text;
use crate::model::target::Arch;

const VENDOR: &[u8] = b"riscv";

// An odd tag's value is a string, and an even one's a number.
const STACK_ALIGN: u64 = 4;
const ARCH: u64 = 5;
const UNALIGNED_ACCESS: u64 = 6;
/// The three parts of the privileged specification's version.
const PRIVILEGED: [u64; 3] = [8, 10, 12];
const ATOMIC_ABI: u64 = 14;
const X3_USAGE: u64 = 16;

/// The atomics ABI that is compatible with both of the others, A6C and A7.
const A6S: u64 = 2;

#[derive(Default)]
pub struct Attributes {
    extensions: Vec<Extension>,
    numbers: BTreeMap<u64, u64>,
}

impl Attributes {
    pub fn read(object: &Object<'_>) -> Result<Self> {
        let (mut attributes, mut arch) = (Self::default(), None);
        let mut read = || -> object::Result<()> {
            for vendor in AttributesSection::<FileHeader>::new(LE, object.contents.attributes)?.subsections()? {
                for part in Some(vendor?).filter(|it| it.vendor() == VENDOR).iter().flat_map(|it| it.subsubsections()) {
                    let mut reader = part?.attributes();
                    while let Some(tag) = reader.read_tag()? {
                        match tag {
                            ARCH => arch = Some(reader.read_string()?),
                            _ if tag % 2 == 1 => _ = reader.read_string()?,
                            _ => _ = attributes.numbers.insert(tag, reader.read_integer()?),
                        }
                    }
                }
            }
            Ok(())
        };
        if !object.contents.attributes.is_empty() {
            read().map_err(|error| damaged(object.file, error))?;
        }
        if let Some(arch) = arch.map(text) {
            let unknown = || damaged(object.file, format!("{arch:?} names no RISC-V instruction set"));
            (_, attributes.extensions) = parse(&arch).ok_or_else(unknown)?;
        }
        Ok(attributes)
    }

    pub fn extensions(&self) -> impl Iterator<Item = &str> {
        self.extensions.iter().map(|extension| &*extension.name)
    }

    pub fn add(&mut self, object: &Object<'_>, other: Self) -> Result<()> {
        self.extensions.extend(other.extensions);
        self.extensions.sort_unstable_by(|a, b| a.rank().cmp(&b.rank()).then(b.version.cmp(&a.version)));
        self.extensions.dedup_by(|later, first| later.rank() == first.rank());
        let version = |of: &BTreeMap<u64, u64>| PRIVILEGED.map(|tag| of.get(&tag).copied());
        if version(&other.numbers) > version(&self.numbers) {
            self.numbers.retain(|tag, _| !PRIVILEGED.contains(tag));
            self.numbers.extend(other.numbers.iter().filter(|(tag, _)| PRIVILEGED.contains(tag)));
        }
        for (tag, new) in other.numbers {
            let what = match tag {
                STACK_ALIGN => "stack alignment",
                ATOMIC_ABI => "mapping of atomics",
                X3_USAGE => "use of x3",
                UNALIGNED_ACCESS => "use of unaligned accesses",
                _ => continue,
            };
            let old = self.numbers.entry(tag).or_insert(new);
            *old = match (tag, *old, new) {
                (UNALIGNED_ACCESS, old, new) => old | new,
                (_, 0, only) | (_, only, 0) | (ATOMIC_ABI, A6S, only) | (ATOMIC_ABI, only, A6S) => only,
                (_, old, new) if old == new => old,
                (_, old, new) => {
                    let problem = problem!("its {what} is {new}, and an earlier object's is {old}", "build them alike");
                    return Err(Error::input(object.file, problem));
                }
            };
        }
        Ok(())
    }

    pub fn write(&self, arch: Arch) -> Option<Vec<u8>> {
        if self.extensions.is_empty() && self.numbers.is_empty() {
            return None;
        }
        let mut writer = AttributesWriter::new(object::Endianness::Little);
        writer.start_subsection(VENDOR);
        writer.start_subsubsection(elf::Tag_File);
        for (&tag, &number) in &self.numbers {
            writer.write_attribute_tag(tag);
            writer.write_attribute_integer(number);
        }
        if !self.extensions.is_empty() {
            writer.write_attribute_tag(ARCH);
            writer.write_attribute_string(spell(arch, &self.extensions).as_bytes());
        }
        writer.end_subsubsection();
        writer.end_subsection();
        Some(writer.data())
    }
}
