//! The export tables and the DWARF of finished libraries, with its macros.

#![no_main]

use downhaul_fuzz::Way::{Diff, Header, Public};
use downhaul_fuzz::{Shape, Target, fuzz};

fuzz!(Target { shape: Shape::Fields, machines: &["linux-x86_64"], ways: &[Header, Header, Diff, Public] });
