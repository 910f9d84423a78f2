//! RISC-V's ABIs, which a file's flags name.

use object::elf::{self, FileFlags};

use super::riscv::Attributes;
use super::{Agreed, Declarations};
use crate::lowering::elf::read::object::Object;
use crate::lowering::link::inputs::Origin;
use crate::model::error::{Error, Result, problem};
use crate::model::target::Arch;

const ABI_BITS: u32 = 0xe;

/// By the flags' bits 1 to 3: the width of floating-point arguments, and whether there are only 16 registers.
const ABIS64: [&str; 8] = ["lp64", "lp64f", "lp64d", "lp64q", "lp64e", "lp64ef", "lp64ed", "lp64eq"];
const ABIS32: [&str; 8] = ["ilp32", "ilp32f", "ilp32d", "ilp32q", "ilp32e", "ilp32ef", "ilp32ed", "ilp32eq"];

fn abis(arch: Arch) -> [&'static str; 8] {
    if arch == Arch::Riscv64 { ABIS64 } else { ABIS32 }
}

/// The flags that name an ABI.
pub fn flags(arch: Arch, abi: &str) -> Option<FileFlags> {
    abis(arch).iter().position(|&known| known == abi).map(|index| FileFlags(2 * index as u32))
}

pub fn agree(all: &Declarations<'_, '_>) -> Result<Agreed> {
    let abis = abis(all.arch);
    let abi_of = |flags: FileFlags| (flags.0 & ABI_BITS) as usize / 2;
    // Skip data-only objects, such as objcopy's, which state no ABI, and neutral objects, whose producer picks the ABI.
    let has_abi = |object: &&Object<'_>| object.file.origin != Origin::Neutral && object.has_code();
    let objects = all.objects.iter().filter(has_abi).map(|object| (object.file, object.flags));
    let libraries = all.libraries.iter().filter(|library| !library.is_import_stub());
    let files = objects.chain(libraries.map(|library| (library.file, library.flags)));
    let stated =
        abis.iter().position(|&abi| Some(abi) == all.plan.abi.as_deref()).map(|abi| (abi, "the link is".into()));
    let first = files.clone().chain(all.objects.iter().map(|object| (object.file, object.flags))).next();
    let (abi, source) = stated.or(first.map(|(file, flags)| (abi_of(flags), format!("{file} is")))).unwrap_or_default();
    if let Some((file, flags)) = files.clone().find(|&(_, flags)| abi_of(flags) != abi) {
        let (found, wanted) = (abis[abi_of(flags)], abis[abi]);
        let problem = problem!("it is built for {found}, and {source} for {wanted}", "rebuild it with -mabi={wanted}");
        return Err(Error::input(file, problem));
    }

    let (mut merged, mut flags) = (Attributes::default(), 2 * abi as u32);
    for object in all.objects {
        let attributes = Attributes::read(object)?;
        all.check(object, attributes.extensions())?;
        merged.add(object, attributes)?;
        flags |= object.flags.0 & !ABI_BITS;
        if has_abi(&object) {
            all.check(object, needs(object.flags))?;
        }
    }
    if all.plan.isa.as_ref().is_some_and(|isa| !isa.has("zca")) {
        flags &= !elf::EF_RISCV_RVC.0;
    }
    let section = merged.write(all.arch).map(|bytes| (&b".riscv.attributes"[..], bytes));
    Ok(Agreed { flags: FileFlags(flags), abi: Some(abis[abi]), section })
}

/// The extensions that an object's flags call for.
fn needs(flags: FileFlags) -> impl Iterator<Item = &'static str> {
    let float = [None, Some("f"), Some("d"), Some("q")][flags.0 as usize >> 1 & 3];
    let others = [(elf::EF_RISCV_RVC, "zca"), (elf::EF_RISCV_TSO, "ztso")].into_iter();
    others.filter(move |(bit, _)| flags.0 & bit.0 != 0).map(|(_, name)| name).chain(float)
}
