//! What glibc keeps in `libc_nonshared.a` or in its headers: functions that arrange their arguments and jump on.
//!
//! `atexit` and its like lie there since they pass on the image's `__dso_handle`. Before 2.33, `stat` did too.

use crate::lowering::libc::{Entry, Libc};
use crate::model::target::Arch;

pub const HANDLE: &str = "__dso_handle";

#[derive(Clone, Copy)]
pub enum Argument {
    /// The caller's argument at this position.
    Passed(u32),
    Zero,
    Handle,
    /// The number by which `__xstat` knows the layout of `struct stat`.
    StatLayout,
}

use Argument::{Handle, Passed, StatLayout, Zero};

/// What an argument's register is set to.
#[derive(Clone, Copy)]
pub enum Value {
    /// The register of the argument at this position.
    Register(u32),
    Constant(u32),
    Address(&'static str),
}

/// The function that a forwarder jumps to, and the arguments that it passes.
pub type Forwarder = (&'static str, &'static [Argument]);

pub const REGISTRARS: [(&str, Forwarder); 3] = [
    ("atexit", ("__cxa_atexit", &[Passed(0), Zero, Handle])),
    ("at_quick_exit", ("__cxa_at_quick_exit", &[Passed(0), Handle])),
    ("pthread_atfork", ("__register_atfork", &[Passed(0), Passed(1), Passed(2), Handle])),
];

const STAT: &[Argument] = &[StatLayout, Passed(0), Passed(1)];
const STAT_AT: &[Argument] = &[StatLayout, Passed(0), Passed(1), Passed(2), Passed(3)];
const STATS: [(&str, Forwarder); 8] = [
    ("stat", ("__xstat", STAT)),
    ("stat64", ("__xstat64", STAT)),
    ("fstat", ("__fxstat", STAT)),
    ("fstat64", ("__fxstat64", STAT)),
    ("lstat", ("__lxstat", STAT)),
    ("lstat64", ("__lxstat64", STAT)),
    ("fstatat", ("__fxstatat", STAT_AT)),
    ("fstatat64", ("__fxstatat64", STAT_AT)),
];

/// The forwarder that a name of glibc's needs, if any.
pub fn find(glibc: Libc, name: &str) -> Option<Forwarder> {
    let among = |table: &[(&str, Forwarder)]| table.iter().find(|row| row.0 == name).map(|row| row.1);
    among(&REGISTRARS)
        .or_else(|| among(&STATS).filter(|_| glibc.entry(name) != Entry::Exported))
        .or_else(|| Some((glibc.export_for(name)?, &[])))
}

/// The registers to set, by position. The last comes first, so that none is overwritten before it is read.
pub fn moves(arguments: &[Argument], arch: Arch) -> Vec<(u32, Value)> {
    let value = |(position, &argument): (usize, &Argument)| {
        let value = match argument {
            Passed(from) if from as usize == position => return None,
            Passed(from) => Value::Register(from),
            Zero => Value::Constant(0),
            StatLayout => Value::Constant((arch == Arch::X86_64).into()),
            Handle => Value::Address(HANDLE),
        };
        Some((position as u32, value))
    };
    arguments.iter().enumerate().rev().filter_map(value).collect()
}
