//! The report, as JSON. Fields are in lexical order, which makes it canonical.

use std::borrow::Cow;

use serde::Serialize;

/// What the processor's timing mode does not cover, in a link's marked code and in all that it reaches.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TimingReport<'a> {
    /// Whether an object in the link is marked.
    pub dit_required: bool,
    /// The hazards that are not allowed, in the order of the inputs.
    pub hazards: Vec<Hazard<'a>>,
    /// The marked objects.
    pub marked: &'a [String],
    pub schema: Schema,
    /// Whether the link was given `--require-timing-mode`.
    pub timing_mode_required: bool,
    /// In each function that could not be searched in full, the first place at fault. It is absent if there is none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub undecoded: Vec<Undecoded<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
pub enum Schema {
    #[serde(rename = "downhaul.timing.v1")]
    V1,
}

/// An instruction or a call whose time may depend on its data.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Hazard<'a> {
    /// The source file, if the input has DWARF.
    pub file: Option<&'a str>,
    /// The C name of the function in which it lies, unless that was stripped.
    pub function: Option<Cow<'a, str>>,
    /// The object, as `ARCHIVE(MEMBER)` for a member.
    pub input: String,
    /// The mnemonic, for the kind `instruction`.
    pub instruction: Option<&'a str>,
    pub kind: HazardKind,
    /// The line in `file`.
    pub line: Option<u64>,
    /// From the function's start, in the input.
    pub offset: u64,
    /// The function that is called.
    pub target: Option<Cow<'a, str>>,
    /// The functions from a marked one to `function`, both included. It is empty in marked code.
    pub via: Vec<Option<Cow<'a, str>>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum HazardKind {
    /// A division, a remainder, a square root or floating-point arithmetic.
    Instruction,
    /// A call or a jump from marked code to a function that is not marked.
    Unmarked,
    /// A call to a function in another image, or to one that another image may replace.
    Import,
    /// A call through a pointer, or such a jump that is not a switch.
    Indirect,
}

/// Bytes that may run and are no known instruction, or a jump to such bytes.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Undecoded<'a> {
    pub function: Option<Cow<'a, str>>,
    pub input: String,
    pub offset: u64,
}
