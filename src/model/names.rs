//! Names from inputs, as people read them.

use std::borrow::Cow;

/// A name as text, whatever its bytes.
pub fn text(name: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(name)
}

/// The C++ source name of a mangled symbol.
pub fn demangle_cxx(name: &[u8]) -> Option<String> {
    // Without the prefix, the demangler would read a C name such as `f` as the type `float`.
    name.starts_with(b"_Z").then(|| cpp_demangle::Symbol::new(name).ok()?.demangle().ok())?
}

/// A symbol's name as its source spells it.
pub fn demangled(name: &[u8]) -> String {
    let text = text(name);
    match rustc_demangle::try_demangle(&text) {
        Ok(rust) => format!("{rust:#}"),
        Err(_) => demangle_cxx(name).unwrap_or_else(|| text.into_owned()),
    }
}
