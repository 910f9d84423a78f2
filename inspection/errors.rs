//! The errors that readers of any format share.

use std::fmt::Display;

use crate::model::error::{Error, Problem, problem};

pub fn damaged(file: &str, problem: impl Display) -> Error {
    Error::input(file, problem!("{problem}", "the file is damaged or cut short, so build it again"))
}

pub fn unsupported(file: &str, problem: impl Into<Problem>) -> Error {
    Error::unsupported(problem.into().at(file))
}
