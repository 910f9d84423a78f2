//! Stands in for a Mac, with the functions that the Mach-O cases use.

use downhaul::Target;

use super::{Scratch, repository};

/// An architecture, as Apple's tools and as downhaul name it.
pub struct Mac(&'static str, &'static str);

impl Mac {
    /// arm64, and x86-64.
    pub const BOTH: &[Self; 2] = &[Self("arm64", "darwin-aarch64"), Self("x86_64", "darwin-x86_64")];

    /// What to link for.
    pub fn target(&self) -> Target {
        self.1.parse().unwrap()
    }

    /// Runs a line of bash that may use `support/macho.bash`, and returns what it prints. It must succeed.
    #[track_caller]
    pub fn run(&self, scratch: &Scratch, line: &str) -> String {
        let support = repository().join("tests/acceptance/support");
        let sources = format!("source '{0}/lib.bash'; source '{0}/macho.bash'", support.display());
        scratch.run(&format!("PATH='{}':$PATH; {sources}; target {}-13.0; {line}", support.display(), self.0))
    }
}
