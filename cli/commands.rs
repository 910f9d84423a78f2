//! The program's own commands.

use std::error::Error;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser};
use downhaul::Dialect;

use crate::report::{Failure, print};
use crate::{catalog, completions, dump, interface, lift, link, threads};

const DIALECTS: &str = "\
With `-flavor gnu`, `link`, `darwin` or `wasm` first, downhaul takes the arguments of GNU ld, link.exe, ld64 or
wasm-ld. So it does under one of their names.

Exit status: 0 done; 1 a wrong command line or input; 2 not supported, or a fault of downhaul's own;
3 the machine refused a file or a write.

Example:
  downhaul help link";

/// A linker that makes loadable, debuggable libraries and programs
#[derive(Parser)]
#[command(name = "downhaul", version, after_help = DIALECTS, args_override_self = true)]
enum Command {
    /// Link objects, archives, shared libraries and neutral objects
    Link(Box<link::Arguments>),
    /// Print an object, an image or an archive; name its format; or write it back from its model
    Dump(dump::Arguments),
    /// Turn a compiler's object into a neutral one, in JSON
    Lift(lift::Arguments),
    /// List a library's exports
    Exports(interface::Exports),
    /// Write a library's C header, from its own DWARF
    Header(interface::Header),
    /// Link again from a carrier, and check that every byte comes out the same
    Verify(interface::Verify),
    /// Show what differs between two libraries, or two carriers
    Diff(interface::Diff),
    /// List each target with its envs, formats, kinds, linkages and code models
    #[command(after_help = "Example:\n  downhaul targets | grep wasm32")]
    Targets,
    /// List each format and what downhaul does with it
    #[command(after_help = "Example:\n  downhaul formats | grep macho")]
    Formats,
    /// Print a script that completes downhaul's commands and flags in a shell
    Completions(completions::Arguments),
}

/// Refuses a product that would overwrite one of the `@file`s in `read`.
/// The library protects its own inputs, but never sees these files.
pub fn check_products<'p>(products: impl IntoIterator<Item = &'p PathBuf>, read: &[PathBuf]) -> Result<(), Failure> {
    let read: Vec<_> = read.iter().filter(|path| path.is_file()).filter_map(|path| path.canonicalize().ok()).collect();
    let is_read = |path: &&PathBuf| !read.is_empty() && path.canonicalize().is_ok_and(|path| read.contains(&path));
    products.into_iter().find(is_read).map_or(Ok(()), |path| {
        Err(Failure::new(1, format!("{}: it is both an input and a product; write to another path", path.display())))
    })
}

pub fn run(args: Vec<OsString>) -> Result<(), Failure> {
    let (args, argument_files) = Dialect::Gnu.expand_with_paths(args)?;
    let parsed = Command::command()
        .try_get_matches_from(std::iter::once("downhaul".into()).chain(args.iter().cloned()))
        .and_then(|matches| Ok((Command::from_arg_matches(&matches)?, matches)));
    match parsed {
        Ok((Command::Link(arguments), matches)) => {
            arguments.run(matches.subcommand_matches("link").unwrap_or(&matches), &argument_files)
        }
        Ok((Command::Dump(arguments), _)) => {
            check_products(&arguments.rewrite, &argument_files).and_then(|()| arguments.run())
        }
        Ok((Command::Lift(arguments), _)) => {
            check_products(&arguments.output, &argument_files).and_then(|()| arguments.run())
        }
        Ok((Command::Exports(arguments), _)) => threads::start(None).and_then(|()| arguments.run()),
        Ok((Command::Header(arguments), _)) => {
            check_products(&arguments.output, &argument_files)?;
            threads::start(None).and_then(|()| arguments.run())
        }
        Ok((Command::Verify(arguments), _)) => arguments.run(),
        Ok((Command::Diff(arguments), _)) => arguments.run(),
        Ok((Command::Targets, _)) => print(catalog::targets()),
        Ok((Command::Formats, _)) => print(catalog::FORMATS),
        Ok((Command::Completions(arguments), _)) => arguments.run(Command::command()),
        Err(page) if !page.use_stderr() => print(page.to_string()),
        Err(page) if page.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            Err(Failure::new(1, format!("name a command\n\n{page}")))
        }
        Err(error) if error.kind() == ErrorKind::InvalidUtf8 => {
            let odd: Vec<_> =
                args.iter().filter(|arg| arg.to_str().is_none()).map(|arg| arg.to_string_lossy()).collect();
            let way_out = "a linker's dialect takes any bytes for a library's name or a run path";
            Err(Failure::new(1, format!("only a file's path may be other than UTF-8 ({}); {way_out}", odd.join(", "))))
        }
        Err(error) => {
            // If the library's parser rejected the value, use its exit status, which is 2 for a
            // valid but unsupported value.
            let cause = error.source().and_then(|cause| cause.downcast_ref());
            let status = cause.map_or(1, downhaul::Error::exit_status);
            Err(Failure::new(status, error.to_string().trim_start_matches("error: ")))
        }
    }
}
