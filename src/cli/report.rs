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
        Self { status, message: message.to_string() }
    }

    /// Says why, and gives the status.
    pub fn report(self) -> i32 {
        remark(format_args!("error: {}", self.message.trim_end()));
        self.status.into()
    }
}

impl From<downhaul::Error> for Failure {
    fn from(error: downhaul::Error) -> Self {
        Self::new(error.exit_status(), error)
    }
}

/// Whether a path for an output stands for standard output.
pub fn is_standard_output(path: &Path) -> bool {
    path == "-"
}

/// Writes to standard output. A reader that has left, as `head` does, is no failure.
pub fn print(text: impl AsRef<[u8]>) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::new(3, format!("standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error in one piece, so that parallel builds do not interleave it.
pub fn remark(text: impl Display) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(format!("downhaul: {text}\n").as_bytes());
}
