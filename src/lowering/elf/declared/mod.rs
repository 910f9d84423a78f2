//! What the inputs declare about the processor that they need, held against each other and against the settings.

mod attributes;
pub mod riscv;

use object::elf;

use super::read::library::Library;
use super::read::object::Object;
use crate::lowering::plan::Plan;
use crate::model::error::{Error, Result};
use crate::model::target::Arch;

pub struct Declarations<'d, 'a> {
    pub plan: &'d Plan,
    pub arch: Arch,
    pub objects: &'d [Object<'a>],
    pub libraries: &'d [Library<'a>],
}

/// What the output declares, besides its properties.
#[derive(Default)]
pub struct Agreed {
    pub flags: elf::FileFlags,
    /// Where the architecture has several.
    pub abi: Option<&'static str>,
    /// The name and contents of its section of attributes.
    pub attributes: Option<(&'static [u8], Vec<u8>)>,
}

impl Declarations<'_, '_> {
    /// Refuses an object that needs what `--isa` and `--ext` leave out.
    fn check<'n>(&self, object: &Object<'_>, needs: impl IntoIterator<Item = &'n str>) -> Result<()> {
        let Some(isa) = &self.plan.isa else { return Ok(()) };
        let beyond: Vec<_> = needs.into_iter().filter(|need| !isa.has(need)).collect();
        if beyond.is_empty() {
            return Ok(());
        }
        let beyond = beyond.join(", ");
        let problem =
            format!("it is built for {beyond}, and the link is for {isa}; rebuild it, or widen --isa or --ext");
        Err(Error::input(object.file, problem))
    }

    /// For properties whose bits, from the lowest, stand for these names.
    fn check_properties(&self, kinds: &[elf::GnuPropertyType], names: &[&str]) -> Result<Agreed> {
        for object in self.objects {
            let bits = kinds.iter().fold(0, |bits, &kind| bits | object.contents.properties.get(kind));
            self.check(object, names.iter().zip(0..).filter(|(_, bit)| bits >> bit & 1 != 0).map(|(name, _)| *name))?;
        }
        Ok(Agreed::default())
    }
}

pub fn x86_64(all: &Declarations<'_, '_>) -> Result<Agreed> {
    let kinds = [elf::GNU_PROPERTY_X86_ISA_1_NEEDED, elf::GNU_PROPERTY_X86_ISA_1_USED];
    all.check_properties(&kinds, &["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"])
}

/// The linker's stubs use these only if the inputs do.
pub fn aarch64(all: &Declarations<'_, '_>) -> Result<Agreed> {
    all.check_properties(&[elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND], &["bti", "pauth", "gcs"])
}
