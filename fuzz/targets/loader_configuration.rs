//! `ld.so.conf`, which the search for a library that another needs reads.

#![no_main]

use downhaul_fuzz::Dialect::Gnu;
use downhaul_fuzz::Way::Args;
use downhaul_fuzz::{Shape, Target, fuzz};

const WORDS: &str = "include # = * ? [a-z] / . .. /input /etc/*.conf /linux-x86_64 $ORIGIN";

fuzz!(Target {
    shape: Shape::Text(WORDS),
    machines: &["linux-x86_64"],
    // The scratch folder's `etc/ld.so.conf` includes the input.
    ways: &[Args(Gnu, "--sysroot=. -e 0 $M/needing")],
});
