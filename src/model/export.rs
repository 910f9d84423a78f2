//! The export directive: one statement of an export, for every format.

/// Asks for a symbol to be offered to other images. Whether it is code or data follows from its definition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Export {
    /// The name that clients see.
    pub(crate) name: String,
    pub(crate) source: Exported,
    pub(crate) ordinal: Option<u16>,
    pub(crate) noname: bool,
    pub(crate) private: bool,
}

/// What stands behind an exported name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exported {
    /// A symbol of this link, by its C name.
    Symbol(String),
    /// An export of another library, as `LIBRARY.NAME`.
    Forward(String),
}
