//! The settings that make an output smaller, or put its parts in order.

use std::path::PathBuf;

use crate::model::words::spelled;

/// Which identical functions a link stores once: identical code folding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Icf {
    /// Every function keeps its own code.
    #[default]
    None,
    /// Those that are not exported, and whose address nothing takes.
    Safe,
    /// All of them, so that pointers to different functions may be equal.
    All,
}

spelled!(Icf as "kind of folding" { None = "none", Safe = "safe", All = "all" });

#[derive(Clone, Debug, Default)]
pub struct Size {
    pub icf: Icf,
    /// Whether to fold the weak definitions that can be hidden, as ld64 does unasked.
    pub deduplicate: bool,
    /// Symbols whose atoms are never folded.
    pub keep_unique: Vec<String>,
    /// Whether `Report::listing` says what was folded.
    pub list_folds: bool,
    pub order_files: Vec<(PathBuf, OrderSyntax)>,
    /// Whether an order file may name what nothing defines, with no warning.
    pub allow_stale_order: bool,
    /// Whether a string that ends another is stored inside it.
    pub share_tails: bool,
}

impl Size {
    /// A stated kind of folding takes the place of the dialect's default.
    pub fn set_icf(&mut self, icf: Icf) {
        (self.icf, self.deduplicate) = (icf, false);
    }

    /// Whether functions may leave their neighbours.
    pub fn moves_code(&self) -> bool {
        self.folds() || !self.order_files.is_empty()
    }

    pub fn folds(&self) -> bool {
        self.icf != Icf::None || self.deduplicate
    }
}

/// What a line of an order file holds. In each, `#` starts a comment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrderSyntax {
    /// A name as C spells it, without the format's prefix.
    CNames,
    Symbols,
    /// A symbol, and `;` starts a comment too.
    LinkExe,
    /// `[ARCH:][OBJECT:]SYMBOL`.
    Ld64,
}
