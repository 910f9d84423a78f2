//! Works out the value of a macro that is an integer constant expression.
//!
//! DWARF holds a macro as its source's text. `KEY_BITS` may be `(8 * KEY_BYTES)`, or `UINT64_C(1) << 8`, so the text is
//! expanded as a preprocessor would, and then evaluated in the target's integer types.

mod evaluate;
mod expand;
mod tokens;

pub use self::evaluate::{Declarations, Operand};
use crate::model::c_types::{DataModel, Integer};

/// The value of the macro `name`, if it is an integer. `definition` gives what follows a macro's name in its `#define`.
pub fn value<'a>(
    name: &'a str,
    definition: &dyn Fn(&str) -> Option<&'a str>,
    declarations: &mut dyn Declarations,
    model: DataModel,
) -> Option<Integer> {
    let tokens = expand::expand(name, definition)?;
    evaluate::evaluate(&tokens.iter().map(|token| &**token).collect::<Vec<_>>(), declarations, model)
}
