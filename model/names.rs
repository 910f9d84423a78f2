//! Names from inputs, as people read them.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fmt;

/// A name as text, whatever its bytes.
pub fn text(name: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(name)
}

/// A path, or part of one, that a file or an argument holds. On Unix any bytes may name a file.
pub fn os_string(bytes: &[u8]) -> OsString {
    #[cfg(unix)]
    return <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    return OsStr::new(&*text(bytes)).into();
}

/// Whether a character could move a terminal's cursor, or reorder the text around it.
pub fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A name with all that is unsafe, or not UTF-8, escaped.
pub fn printable(name: impl AsRef<[u8]>) -> String {
    let mut text = Vec::new();
    push_printable(name.as_ref(), &mut text);
    String::from_utf8(text).unwrap_or_default()
}

/// Whether no byte of a name needs an escape, in text or in JSON. The test runs over blocks of 16 bytes, with no early
/// exit inside a block, so that it is vectorised.
pub fn is_plain(name: &[u8]) -> bool {
    let is_odd = |byte: u8| (byte.wrapping_sub(b' ') > b'~' - b' ') | (byte == b'\\') | (byte == b'"');
    let passes = |block: &[u8; 16]| block.iter().fold(0, |odd, &byte| odd | u8::from(is_odd(byte))) == 0;
    match name.last_chunk() {
        Some(last) => passes(last) && name.as_chunks().0.iter().all(passes),
        None => !name.iter().copied().any(is_odd),
    }
}

pub fn push_printable(name: &[u8], out: &mut Vec<u8>) {
    if is_plain(name) {
        return out.extend_from_slice(name);
    }
    for chunk in name.utf8_chunks() {
        for character in chunk.valid().chars() {
            let mut room = [0; 4];
            let bytes = character.encode_utf8(&mut room).as_bytes();
            if is_unsafe(character) { out.extend(bytes.escape_ascii()) } else { out.extend_from_slice(bytes) }
        }
        out.extend(chunk.invalid().escape_ascii());
    }
}

/// The C++ source name of a mangled symbol.
pub fn demangle_cxx(name: &[u8]) -> Option<String> {
    // Without the prefix, the demangler would read a C name such as `f` as the type `float`.
    let symbol = name.starts_with(b"_Z").then(|| cpp_demangle::Symbol::new(name).ok())??;
    let mut out = Bounded { text: String::new(), limit: name.len().saturating_mul(MOST_EXPANSION) };
    symbol.structured_demangle(&mut out, &Default::default()).ok().map(|()| out.text)
}

/// How many times longer a name may become when demangled; past this it stays mangled. Substitutions let the demangled
/// text double with every few bytes of the mangled name.
const MOST_EXPANSION: usize = 1024;

struct Bounded {
    text: String,
    limit: usize,
}

impl fmt::Write for Bounded {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        self.text.push_str(part);
        if self.text.len() > self.limit { Err(fmt::Error) } else { Ok(()) }
    }
}

/// A symbol's name as its source spells it.
pub fn demangled(name: &[u8]) -> String {
    let text = text(name);
    match rustc_demangle::try_demangle(&text) {
        Ok(rust) => format!("{rust:#}"),
        // Mach-O puts an underscore before every name.
        Err(_) => {
            demangle_cxx(name).or_else(|| demangle_cxx(name.strip_prefix(b"_")?)).unwrap_or_else(|| text.into_owned())
        }
    }
}
