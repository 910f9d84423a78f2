//! `downhaul dump`.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use clap::Args;
use downhaul::Error;
use downhaul::inspect::Dump;

use crate::report::{Failure, is_standard_output, print};
use crate::{fatal, threads};

const EXAMPLES: &str = "\
Examples:
  downhaul dump libdemo.so --decode
  downhaul dump demo.dll --json | jq -r '.exports[].name'
  downhaul dump demo.o --rewrite copy.o";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// An object, an image, an archive or a PDB
    file: PathBuf,
    /// Print only its format: elf, coff, macho, wasm, spirv, ar or pdb
    #[arg(long, conflicts_with = "json")]
    format_only: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also print lines and frames, as a neutral object states them
    #[arg(long, conflicts_with = "format_only")]
    decode: bool,
    /// Write the file back from its model, and print nothing unless another flag asks
    #[arg(long, value_name = "OUT")]
    pub rewrite: Option<PathBuf>,
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        threads::start(None)?;
        let dump = Dump::file(self.file).mapped(fatal::mapping()).decode(self.decode);
        match &self.rewrite {
            Some(path) if is_standard_output(path) => print(dump.rewrite()?)?,
            Some(path) => dump.rewrite_to(path)?,
            None => {}
        }
        let printed = match () {
            () if self.format_only => return print(format!("{}\n", dump.format_name()?)),
            () if self.json => dump.write_json(io::stdout().lock()),
            () if self.decode || self.rewrite.is_none() => dump.write_text(io::stdout().lock()),
            () => Ok(()),
        };
        match printed {
            // The pipe's reader has exited, as `head` does, which is not a failure.
            Err(Error::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => Ok(()),
            other => Ok(other?),
        }
    }
}
