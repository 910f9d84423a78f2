//! Which thread-local models an image may use, and which it ends up with. The folder's `mod.rs` explains the models.

use crate::model::error::{Problem, problem};
pub use crate::model::object::symbol::TlsModel as Model;
use crate::model::target::Arch;

/// The block size past which a library that uses initial-exec by default gets a warning. A loader keeps little spare
/// static TLS for libraries that are opened after start-up.
const COMFORTABLE_STATIC_BLOCK: u64 = 1024;
/// All the spare static TLS that glibc keeps by default, with its padding. No larger block can be opened by `dlopen`.
const LARGEST_STATIC_BLOCK: u64 = 1728;

impl Model {
    /// Whether it calls into the loader, which may allocate.
    pub(crate) fn is_dynamic(self) -> bool {
        matches!(self, Self::GeneralDynamic | Self::LocalDynamic | Self::Descriptor)
    }

    /// The fastest model for the same access in an executable.
    pub(crate) fn in_executable(self, imported: bool) -> Self {
        if imported && self != Self::LocalDynamic { Self::InitialExec } else { Self::LocalExec }
    }

    /// Why a library that takes only initial-exec refuses this model.
    pub(crate) fn refusal(self, symbol: &str) -> Problem {
        let name = self.to_string().replace('_', "-");
        problem!(
            "the thread-local {symbol} is reached by the {name} model, and a shared library takes only \
                 initial-exec by default",
            "recompile with -ftls-model=initial-exec, or link with --tls any"
        )
    }
}

/// The thread-locals of a library that reaches them by initial-exec, so that they must lie in static storage.
pub struct StaticBlock {
    pub size: u64,
    pub align: u64,
    pub arch: Arch,
    pub on_musl: bool,
}

impl StaticBlock {
    /// Why `dlopen` will fail on this library. Unless the user chose initial-exec (`is_chosen`), also why it may fail.
    pub fn warning(&self, is_chosen: bool) -> Option<Problem> {
        let Self { size, align, arch, on_musl } = *self;
        // Static TLS is aligned only as much as glibc's thread descriptor is.
        let most_align = if arch == Arch::X86_64 { 64 } else { 32 };
        let most_size = if is_chosen { LARGEST_STATIC_BLOCK } else { COMFORTABLE_STATIC_BLOCK };
        let (problem, remedy) = if on_musl {
            ("lie in static TLS, and musl's dlopen refuses such a library".into(), "load it at start-up")
        } else if align > most_align {
            let problem = format!("are aligned to {align} in static TLS, and glibc's dlopen fails past {most_align}");
            (problem, "align them less")
        } else if size > most_size {
            let problem =
                format!("take {size} bytes of static TLS, over {most_size}, and dlopen fails once that is spent");
            (problem, "shrink them")
        } else {
            return None;
        };
        let flag = if is_chosen { "" } else { " and link with --tls any" };
        Some(problem!("the library's thread-locals {problem}", "{remedy}, or reach them by a dynamic model{flag}"))
    }
}
