//! The settings that mark constant-time code, and audit it.

use std::path::PathBuf;

#[derive(Clone, Debug, Default)]
pub struct TimingOptions {
    /// Globs of the inputs that count as marked.
    pub needs_dit: Vec<String>,
    pub report: Option<PathBuf>,
    pub denies_hazards: bool,
    /// Globs of the functions and callees whose hazards pass.
    pub allowed: Vec<String>,
}

impl TimingOptions {
    pub fn is_audited(&self) -> bool {
        self.report.is_some() || self.denies_hazards
    }
}
