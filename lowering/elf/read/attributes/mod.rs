//! Attributes: what the inputs declare about the processor that they need, held against each other and against the
//! settings.

mod riscv;
pub mod riscv_abi;

use object::elf;

use super::LE;
use super::library::Library;
use super::object::{Object, Renaming};
use super::sections::Reader;
use crate::lowering::elf::machine::Machine;
use crate::lowering::elf::read;
use crate::lowering::link::inputs::File;
use crate::lowering::link::job::Job;
use crate::lowering::link::parallel::try_map;
use crate::lowering::plan::Plan;
use crate::lowering::plan::severity::Severity;
use crate::model::error::{Error, Result, problem};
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
    /// The ABI's name, where the architecture has several.
    pub abi: Option<&'static str>,
    /// The name and contents of its section of attributes.
    pub section: Option<(&'static [u8], Vec<u8>)>,
}

impl Declarations<'_, '_> {
    /// Refuses inputs that disagree, and works out what the output declares.
    pub fn agree(&self) -> Result<Agreed> {
        match self.arch {
            Arch::X86_64 => {
                let kinds = [elf::GNU_PROPERTY_X86_ISA_1_NEEDED, elf::GNU_PROPERTY_X86_ISA_1_USED];
                self.check_properties(&kinds, &["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"])
            }
            // The PLT uses these features only if the inputs do, so only the inputs need checking.
            Arch::Aarch64 => {
                self.check_properties(&[elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND], &["bti", "pauth", "gcs"])
            }
            Arch::Riscv64 | Arch::Riscv32 => riscv_abi::agree(self),
            Arch::Arm64ec | Arch::Wasm32 | Arch::Spirv => Ok(Agreed::default()),
        }
    }

    /// Refuses an object that needs what `--isa` and `--ext` leave out.
    fn check<'n>(&self, object: &Object<'_>, needs: impl IntoIterator<Item = &'n str>) -> Result<()> {
        let Some(isa) = &self.plan.isa else { return Ok(()) };
        let beyond: Vec<_> = needs.into_iter().filter(|need| !isa.has(need)).collect();
        if beyond.is_empty() {
            return Ok(());
        }
        let beyond = beyond.join(", ");
        let problem =
            problem!("it is built for {beyond}, and the link is for {isa}", "rebuild it, or widen --isa or --ext");
        Err(Error::input(object.file, problem))
    }

    /// Checks each object's GNU properties against `--isa`. Bit n of any of `kinds` stands for `names[n]`.
    fn check_properties(&self, kinds: &[elf::GnuPropertyType], names: &[&str]) -> Result<Agreed> {
        // The runtime is ready for every protection, and needs none.
        for object in self.objects.iter().filter(|object| !object.file.is_runtime()) {
            let bits = kinds.iter().fold(0, |bits, &kind| bits | object.contents.properties.get(kind));
            self.check(object, names.iter().zip(0..).filter(|(_, bit)| bits >> bit & 1 != 0).map(|(name, _)| *name))?;
        }
        Ok(Agreed::default())
    }
}

/// Checks the members of an archive that is being made, as a link of them all would.
pub fn check_members<'a>(job: &Job<'a>, machine: &'static Machine, files: &[File<'a>]) -> Result<()> {
    let reader = Reader { machine, store: job.store, relocatable: true, strip_debug: true };
    let objects = try_map(files, |&file| {
        let (file, header) = read::header(file, machine, reader.store)?;
        if header.e_type.get(LE) != elf::ET_REL {
            let problem = problem!("it is not a relocatable object", "name the objects that it was made from");
            return Err(Error::input(file, problem));
        }
        let (mut object, _) = Object::open(file, header, &Renaming::default())?;
        reader.read(&mut object, |_| true).map(|()| object)
    })?;
    Declarations { plan: job.plan, arch: machine.arch, objects: &objects, libraries: &[] }.agree().map(drop)
}

/// Names the objects that are not marked for a protection that the settings ask about.
pub fn report_unprotected(job: &mut Job<'_>, machine: &Machine, objects: &[Object<'_>]) -> Result<()> {
    let options = &job.plan.elf;
    let (severity, features, flag): (_, &[_], _) = match machine.arch {
        Arch::X86_64 => (options.cet_report, &["IBT", "SHSTK"], "-fcf-protection"),
        Arch::Aarch64 => {
            let is_forced = options.force_features & elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI != 0;
            let usual = if is_forced { Severity::Warn } else { Severity::Ignore };
            (options.bti_report.unwrap_or(usual), &["BTI"], "-mbranch-protection=standard")
        }
        Arch::Riscv64 | Arch::Riscv32 | Arch::Arm64ec | Arch::Wasm32 | Arch::Spirv => return Ok(()),
    };
    if severity == Severity::Ignore {
        return Ok(());
    }
    for object in objects {
        let bits = object.contents.properties.get(machine.features);
        let lacking: Vec<_> =
            features.iter().zip(0..).filter(|(_, bit)| bits >> bit & 1 == 0).map(|it| *it.0).collect();
        if !lacking.is_empty() {
            let lacking = lacking.join(" or ");
            let problem = problem!("it is not marked for {lacking}", "rebuild it with {flag}");
            match severity {
                Severity::Fail => return Err(Error::input(object.file, problem)),
                _ => job.tolerate(Error::input(object.file, problem)),
            }
        }
    }
    Ok(())
}
