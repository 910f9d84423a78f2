//! Which thread-local models an image may use, and which it ends up with.

/// A way to find a thread-local, as the compiler chose it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    GeneralDynamic,
    LocalDynamic,
    Descriptor,
    InitialExec,
    LocalExec,
}

/// A loader keeps little spare room for the blocks of libraries that are opened after start-up and use initial-exec.
const COMFORTABLE_STATIC_BLOCK: u64 = 1024;

impl Model {
    /// Whether it calls into the loader, which may allocate.
    pub fn is_dynamic(self) -> bool {
        matches!(self, Self::GeneralDynamic | Self::LocalDynamic | Self::Descriptor)
    }

    /// The fastest model for the same access in an executable.
    pub fn in_executable(self, imported: bool) -> Self {
        if imported && self != Self::LocalDynamic { Self::InitialExec } else { Self::LocalExec }
    }

    /// Why a library that takes only initial-exec refuses this model.
    pub fn refusal(self, symbol: &str) -> String {
        let name = match self {
            Self::GeneralDynamic => "general-dynamic",
            Self::LocalDynamic => "local-dynamic",
            Self::Descriptor => "descriptor",
            Self::InitialExec => "initial-exec",
            Self::LocalExec => "local-exec",
        };
        format!(
            "the thread-local {symbol} is reached by the {name} model, and a shared library takes only initial-exec \
             by default; recompile with -ftls-model=initial-exec, or link with --tls any"
        )
    }
}

/// A warning for a library whose block has to lie in static storage, if it is large.
pub fn static_block_warning(size: u64) -> Option<String> {
    (size > COMFORTABLE_STATIC_BLOCK).then(|| {
        format!(
            "the library's thread-locals take {size} bytes of static TLS, over {COMFORTABLE_STATIC_BLOCK}, and dlopen \
             fails once that space is spent; shrink them, or compile for a dynamic model and link with --tls any"
        )
    })
}
