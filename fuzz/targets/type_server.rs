//! The PDB in which a compiler has left an object's types.

#![no_main]

use downhaul_fuzz::Dialect::Link;
use downhaul_fuzz::Way::Args;
use downhaul_fuzz::{Shape, Target, fuzz};

fuzz!(Target {
    shape: Shape::Fields,
    machines: &["windows-x86_64"],
    ways: &[Args(Link, "/dll /noentry $M/served.o /debug /out:out.dll")],
});
