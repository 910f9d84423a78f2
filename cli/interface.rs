//! `downhaul exports`, `header`, `verify` and `diff`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use downhaul::inspect::{Carrier, Gate, Interface};

use crate::report::{Failure, is_standard_output, print, remark};
use crate::{fatal, threads};

#[derive(Args)]
#[command(after_help = "\
Examples:
  downhaul exports libdemo.so
  downhaul exports demo.dll --json | jq -r '.exports[].name'")]
pub struct Exports {
    /// An ELF, Mach-O, PE or wasm library
    library: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Exports {
    pub fn run(self) -> Result<(), Failure> {
        let exports = interface(self.library).exports()?;
        print(if self.json { exports.to_json() } else { exports.to_string() })
    }
}

#[derive(Args)]
#[command(after_help = "\
An export that cannot be declared exactly is listed in a comment, with the reason.

Examples:
  downhaul header libdemo.so -o demo.h
  downhaul header libdemo.so --public 'include/*.h' -o demo.h
  downhaul header libdemo.so --json | jq '.exports[] | select(.status == \"excluded\")'")]
pub struct Header {
    /// An ELF, Mach-O, PE or wasm library, built with DWARF or a PDB
    library: PathBuf,
    /// Write the header to a file, in place of printing it
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The library's debug file or .dSYM bundle, if it does not lie beside the library
    #[arg(long, value_name = "PATH")]
    debug_file: Option<PathBuf>,
    #[command(flatten)]
    sources: Sources,
    /// Print JSON: the header, and what became of each export
    #[arg(long)]
    json: bool,
}

impl Header {
    pub fn run(self) -> Result<(), Failure> {
        let library = self.debug_file.into_iter().fold(interface(self.library), Interface::debug_file);
        let header = self.sources.apply(library).header()?;
        header.warnings().iter().for_each(|warning| remark(format_args!("warning: {warning}")));
        let file = self.output.filter(|path| !is_standard_output(path));
        file.iter().try_for_each(|path| header.write_to(path))?;
        match (self.json, file) {
            (true, _) => print(header.to_json()),
            (false, None) => print(&header.text),
            (false, Some(_)) => Ok(()),
        }
    }
}

#[derive(Args)]
#[command(after_help = "\
It reads no other file and writes none. Exit status: 0 the same bytes; 1 any other carrier;
2 another version of downhaul made it, and this one makes other bytes.

Example:
  downhaul link demo.o -o libdemo.so -t linux-x86_64 -k shared --carrier build.json
  downhaul verify build.json")]
pub struct Verify {
    /// What `link --carrier` wrote
    carrier: PathBuf,
    /// Print JSON: the carrier less its files' bytes
    #[arg(long)]
    json: bool,
    /// The most bytes that the JSON may take
    #[arg(long, value_name = "N", default_value_t = 1 << 20, value_parser = byte_limit())]
    max_bytes: u64,
}

impl Verify {
    pub fn run(self) -> Result<(), Failure> {
        threads::start(None)?;
        let carrier = Carrier::verify_file(self.carrier)?;
        if self.json { print_within(&carrier.summary_json(), self.max_bytes) } else { print(carrier.to_string()) }
    }
}

#[derive(Args)]
#[command(after_help = "\
Each difference is breaking, accepted or compatible: by whether it can break a client that was built
against the old library.

Examples:
  downhaul diff release/libdemo.so build/libdemo.so --exit-code
  downhaul diff release/libdemo.so build/libdemo.so --exit-code --public demo.h --accept meant.txt
  downhaul diff release/build.json build/build.json --json")]
pub struct Diff {
    /// A library of any format, or a carrier
    old: PathBuf,
    /// Another library, or another carrier
    new: PathBuf,
    /// The libraries' debug files, if they do not lie beside them: give it twice, old then new
    #[arg(long = "debug-file", value_name = "PATH")]
    debug_files: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sources: Sources,
    /// Exit with status 1 if a difference can break a client of the old library
    #[arg(long)]
    exit_code: bool,
    /// A list, one a line, of globs of the exports, types and constants whose changes are meant
    #[arg(long, value_name = "FILE")]
    accept: Vec<PathBuf>,
    /// As --exit-code, and also fail if either library lacks an export's type
    #[arg(long)]
    require_types: bool,
    /// The most bytes that the JSON may take
    #[arg(long, value_name = "N", default_value_t = 8 << 20, value_parser = byte_limit())]
    max_bytes: u64,
}

impl Diff {
    pub fn run(self) -> Result<(), Failure> {
        threads::start(None)?;
        let gate = self.accept.into_iter().fold(Gate::new(), Gate::accept_file).require_types(self.require_types);
        let (old, new) = (interface(self.old), interface(self.new));
        let (old, new) = match &self.debug_files[..] {
            [] => (old, new),
            [first, second] => (old.debug_file(first), new.debug_file(second)),
            _ => {
                return Err(Failure::new(
                    1,
                    "diff takes --debug-file twice; give the old library's, then the new one's",
                ));
            }
        };
        let delta = self.sources.apply(old).diff_with(&new, &gate)?;
        delta.warnings().iter().for_each(|warning| remark(format_args!("warning: {warning}")));
        if self.json { print_within(&delta.to_json(), self.max_bytes) } else { print(delta.to_string()) }?;
        if self.exit_code || self.require_types {
            delta.check()?;
        }
        Ok(())
    }
}

// The flags by which `header` and `diff` read a library's debug information.
#[derive(Args)]
struct Sources {
    /// The public source files, by path or name: other files' structs and typedefs are private
    #[arg(long, value_name = "GLOB")]
    public: Vec<String>,
}

impl Sources {
    fn apply(self, interface: Interface) -> Interface {
        self.public.into_iter().fold(interface, Interface::public)
    }
}

fn interface(path: PathBuf) -> Interface {
    Interface::file(path).mapped(fatal::mapping())
}

fn byte_limit() -> RangedU64ValueParser {
    RangedU64ValueParser::new().range(1 << 10..)
}

/// Prints a report whole, or not at all.
fn print_within(json: &str, limit: u64) -> Result<(), Failure> {
    match json.len() as u64 {
        size if size <= limit => print(json),
        size => {
            Err(Failure::new(1, format!("the JSON takes {size} bytes, past the limit of {limit}; raise --max-bytes")))
        }
    }
}
