//! CodeView's numbers for registers (`CV_HREG_e` in Microsoft's `cvconst.h`). Each width of a register has its own.

use crate::model::object::register::{Bank, Machine, Register};
use crate::model::target::Arch;

pub fn stack_pointer(arch: Arch) -> u16 {
    if arch == Arch::X86_64 { 335 } else { 81 }
}

/// The number of the narrowest part of a register that holds `size` bytes.
pub fn number(register: Register, size: u64) -> Option<u16> {
    let own = u16::from(register.number);
    Some(match (register.bank, size, own) {
        // The first eight are not numbered in the order in which instructions encode them.
        (Bank::X86General, ..=1, ..8) => [1, 2, 3, 4, 327, 326, 324, 325][usize::from(own)],
        (Bank::X86General, 2, ..8) => 9 + own,
        (Bank::X86General, 3..=4, ..8) => 17 + own,
        (Bank::X86General, 5..=8, ..8) => [328, 330, 331, 329, 335, 334, 332, 333][usize::from(own)],
        (Bank::X86General, ..=1, _) => 344 + own - 8,
        (Bank::X86General, 2, _) => 352 + own - 8,
        (Bank::X86General, 3..=4, _) => 360 + own - 8,
        (Bank::X86General, 5..=8, _) => 336 + own - 8,
        (Bank::X86Vector, ..=16, ..8) => 154 + own,
        (Bank::X86Vector, ..=16, _) => 252 + own - 8,
        (Bank::X86Vector, ..=32, _) => 368 + own,
        (Bank::X86Vector, ..=64, _) => 726 + own,
        (Bank::ArmGeneral, ..=4, _) => 10 + own,
        (Bank::ArmGeneral, ..=8, _) => 50 + own,
        (Bank::ArmDouble | Bank::ArmVector, ..=4, _) => 100 + own,
        (Bank::ArmDouble | Bank::ArmVector, ..=8, _) => 140 + own,
        (Bank::ArmDouble | Bank::ArmVector, ..=16, _) => 180 + own,
        _ => return None,
    })
}

/// The register that a number names a part of, and the size of that part.
pub fn of_number(arch: Arch, wanted: u16) -> Option<(Register, u64)> {
    let all = (0..32).flat_map(|own| [Register::general(arch, own), Register::float(arch, own)]);
    let existing = all.filter(|&register| Machine::of(arch).check(register).is_ok());
    let mut parts = existing.flat_map(|register| [64, 32, 16, 8, 4, 2, 1].map(|size| (register, size)));
    parts.find(|&(register, size)| number(register, size) == Some(wanted))
}
