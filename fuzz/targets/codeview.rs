//! The CodeView of COFF objects, on its way into a PDB.

#![no_main]

use downhaul_fuzz::Dialect::{Gnu, Link};
use downhaul_fuzz::Way::Args;
use downhaul_fuzz::{Shape, Target, fuzz};

fuzz!(Target {
    shape: Shape::Fields,
    machines: &["windows-x86_64", "windows-aarch64"],
    ways: &[
        Args(Link, "/dll /noentry input /force /debug /out:out.dll"),
        Args(Link, "/dll /noentry input $M/header.o /force /debug /opt:ref,icf /out:out.dll"),
        Args(Link, "/dll /noentry input $M/header-user.o /force /debug /out:out.dll"),
        Args(Gnu, "-m i386pep -shared input input --noinhibit-exec --gc-sections -o out.dll --pdb="),
    ],
});
