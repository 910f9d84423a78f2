//! How a fault that a link can survive is reported.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Ignore,
    Warn,
    Fail,
}
