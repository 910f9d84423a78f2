//! Works out the value of a macro that is an integer constant expression.
//!
//! DWARF holds a macro as its source's text. `KEY_BITS` may be `(8 * KEY_BYTES)`, or `UINT64_C(1) << 8`, so the text is
//! expanded as a preprocessor would, and then evaluated in the target's integer types.

mod evaluate;
mod expand;
mod parser;
mod tokens;

pub use self::parser::{Declarations, Operand};
use crate::model::c_types::{DataModel, Integer};

pub enum Value {
    Integer(Integer),
    /// The expansion of what may be an integer, though it could not be worked out.
    Unknown(String),
}

/// The value of the macro `name`, unless it is empty or a string. `definition` gives what follows a macro's name in its `#define`.
pub fn value<'a>(
    name: &'a str,
    definition: &dyn Fn(&str) -> Option<&'a str>,
    declarations: &mut dyn Declarations,
    model: DataModel,
) -> Option<Value> {
    let tokens = expand::expand(name, definition)?;
    let tokens: Vec<_> = tokens.iter().map(|token| &**token).collect();
    let is_string = || tokens.iter().any(|token| token.starts_with('"')) && !tokens.contains(&"sizeof");
    match evaluate::evaluate(&tokens, declarations, model) {
        Some(integer) => Some(Value::Integer(integer)),
        None => (!tokens.is_empty() && !is_string()).then(|| Value::Unknown(tokens.join(" "))),
    }
}
