//! A small compiler on Cranelift, whose libraries load and debug on every target with no code for any format.
//!
//!     cargo run --release --example toyc -- examples/toyc/demo.toy -t linux-x86_64 -o libdemo.so

mod compiler;

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use downhaul::Link;

fn main() -> ExitCode {
    match run(&env::args().skip(1).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("toyc: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[String]) -> compiler::Result<()> {
    let (source, target, output) = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [source, "-t", target, "-o", output] | [source, "-o", output, "-t", target] => (source, target, output),
        _ => return Err("usage: toyc SOURCE -t TARGET -o OUTPUT".into()),
    };
    let text = fs::read_to_string(source).map_err(|error| format!("{source}: {error}"))?;
    let object = compiler::compile(&env::current_dir()?, Path::new(source), &text, target.parse()?)?;
    let linked = Link::shared("toy").output(output).object(object).write()?;
    linked.warnings().iter().for_each(|warning| eprintln!("toyc: warning: {warning}"));
    Ok(())
}
