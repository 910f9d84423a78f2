//! Everything that the program prints. Nothing here panics on a stream that is closed or full.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

/// Why the program ends with a status other than 0.
pub struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    pub fn new(status: u8, message: impl Display) -> Self {
        Self { status, message: escaped(message) }
    }

    /// Prints the message, and returns the exit status.
    pub fn report(self) -> i32 {
        remark(format_args!("error: {}", self.message.trim_end()));
        self.status.into()
    }
}

impl From<downhaul::Error> for Failure {
    fn from(error: downhaul::Error) -> Self {
        Self { status: error.exit_status(), message: error.to_string() }
    }
}

/// Whether a path for an output stands for standard output.
pub fn is_standard_output(path: &Path) -> bool {
    path == "-"
}

/// Standard output, on which a broken pipe, as after `| head`, is not an error.
pub struct StandardOutput;

impl Write for StandardOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_unread(io::stdout().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_unread(io::stdout().flush())
    }
}

fn unless_unread(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

pub fn print(text: impl AsRef<[u8]>) -> Result<(), Failure> {
    let printed = StandardOutput.write_all(text.as_ref()).and_then(|()| StandardOutput.flush());
    printed.map_err(|error| Failure::new(3, format!("standard output: {error}")))
}

/// Escapes control characters in the program's own messages, which may quote arguments. The library escapes its own.
pub fn escaped(text: impl Display) -> String {
    let mut out = String::new();
    for letter in text.to_string().chars() {
        if "\n'\"\\".contains(letter) { out.push(letter) } else { out.extend(letter.escape_debug()) }
    }
    out
}

/// Writes a line to standard error in one piece, so that parallel builds do not interleave it.
pub fn remark(text: impl Display) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(format!("downhaul: {text}\n").as_bytes());
}
