//! The `downhaul` program: arguments in, library calls, exit status out.

mod catalog;
mod commands;
mod completions;
mod dump;
mod fatal;
mod interface;
mod lift;
mod link;
mod report;
mod settings;
mod threads;

use std::ffi::OsString;

use downhaul::{Dialect, Link};
use report::Failure;

fn main() {
    fatal::handle_signals();
    // Unwinding removes any unfinished output, and the panic hook has already printed the panic's location.
    let outcome = std::panic::catch_unwind(|| threads::with_deep_stack(run))
        .unwrap_or_else(|_| Err(Failure::new(2, "internal error: a fault of downhaul's own; please report it")));
    std::process::exit(outcome.map_or_else(Failure::report, |()| 0));
}

fn run() -> Result<(), Failure> {
    let mut args = std::env::args_os();
    let program = args.next().unwrap_or_default();
    let mut args: Vec<OsString> = args.collect();
    let dialect = match args.as_slice() {
        [flag] if flag == "-flavor" => return Err(Failure::new(1, "-flavor needs gnu, link, darwin or wasm")),
        [flag, flavor, ..] if flag == "-flavor" => {
            let dialect = flavor.to_string_lossy().parse()?;
            args.drain(..2);
            Some(dialect)
        }
        _ => Dialect::of_program(program),
    };
    let Some(dialect) = dialect else { return commands::run(args) };
    let link = Link::from_args(dialect, args)?;
    report::print(link.banner())?;
    let threads = link.threads();
    link::write(link, threads).map(drop)
}
