//! The export tables and the DWARF of finished libraries.

#![no_main]

use downhaul_fuzz::Way::{Diff, Header};
use downhaul_fuzz::{Shape, Target, fuzz};

fuzz!(Target { shape: Shape::Fields, machines: &["linux-x86_64"], ways: &[Header, Header, Diff] });
