//! A small compiler on Cranelift, whose libraries and programs run and debug on every target with no code for any
//! format.
//!
//!     cargo run --release --example toyc -- examples/toyc/demo.toy -t linux-x86_64 -o libdemo.so
//!     cargo run --release --example toyc -- examples/toyc/squares.toy -t linux-x86_64 -o squares -k bin

mod compiler;

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use downhaul::{Env, Link, System, Target};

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
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let (arguments, is_program) = arguments.strip_suffix(&["-k", "bin"]).map_or((&*arguments, false), |it| (it, true));
    let (source, mut target, output): (_, Target, _) = match *arguments {
        [source, "-t", target, "-o", output] | [source, "-o", output, "-t", target] => {
            (source, target.parse()?, output)
        }
        _ => return Err("usage: toyc SOURCE -t TARGET -o OUTPUT [-k bin]".into()),
    };
    // With no env, a Linux program is static and has no C library to call.
    if (target.system(), target.env()) == (System::Linux, Env::None) {
        target = target.with_env(Env::Gnu)?;
    }
    let text = fs::read_to_string(source).map_err(|error| format!("{source}: {error}"))?;
    let object = compiler::compile(&env::current_dir()?, Path::new(source), &text, target)?;
    let link = if is_program { Link::executable("toy") } else { Link::shared("toy") };
    let linked = link.target(target).output(output).object(object).write()?;
    linked.warnings().iter().for_each(|warning| eprintln!("toyc: warning: {warning}"));
    Ok(())
}
