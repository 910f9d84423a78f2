//! What a setting makes of a fault that a link can survive.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Ignore,
    Warn,
    Fail,
}
