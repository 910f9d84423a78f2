//! A finished PDB, as `dump`, `header` and `diff` read it.

#![no_main]

use downhaul_fuzz::Way::{DebugFileOf, Dump};
use downhaul_fuzz::{Shape, Target, fuzz};

fuzz!(Target { shape: Shape::Fields, machines: &["windows-x86_64"], ways: &[Dump, DebugFileOf("$M/typed.dll")] });
