//! Turns a relocatable object into a neutral one.
//!
//! `read` parses ELF, COFF and Mach-O into one `Input`, and `native` states its sections, symbols and relocations.
//! `wasm` does both for WebAssembly. `frames`, `debug` and `codeview` then read the unwind data, the DWARF and the
//! CodeView from an `Image`.

mod codeview;
mod debug;
mod faults;
mod frames;
mod image;
mod input;
mod native;
mod places;
mod read;
mod wasm;

use self::faults::Omissions;
use self::native::Lifter;
use crate::lowering::wasm::read::is_wasm;
use crate::model::error::{Error, Result, Warning, problem};
use crate::model::object::Object;
use crate::model::target::{Arch, Target};

/// The neutral form of an object, for the target `to` or else for its own system, and what it leaves out.
pub fn lift(file: &str, bytes: &[u8], to: Option<Target>) -> Result<(Object, Vec<Warning>)> {
    let mut omitted = Omissions::default();
    let object = records(bytes, to, &mut omitted).map_err(|error| error.in_file(file))?;
    Ok((object, omitted.into_warnings(file)))
}

fn records(bytes: &[u8], to: Option<Target>, omitted: &mut Omissions) -> Result<Object> {
    let object = if is_wasm(bytes) { from_wasm(bytes, to, omitted) } else { from_native(bytes, to, omitted) }?;
    object.check_records()?;
    Ok(object)
}

fn from_wasm(bytes: &[u8], to: Option<Target>, omitted: &mut Omissions) -> Result<Object> {
    let (mut object, image, places) = wasm::lift(bytes)?;
    check_arch(object.arch(), to)?;
    debug::lift(&image, &places, &mut object, omitted)?;
    Ok(object)
}

fn from_native(bytes: &[u8], to: Option<Target>, omitted: &mut Omissions) -> Result<Object> {
    let mut input = read::read(bytes, to, omitted)?;
    check_arch(input.arch, to)?;
    native::prepare(&mut input, omitted)?;
    let image = native::image(&input)?;
    let mut lifter = Lifter::new(&input, to)?;
    let stubs = frames::lift(&image, &mut lifter, omitted)?;
    let (mut object, places) = lifter.finish()?;
    debug::lift(&image, &places, &mut object, omitted)?;
    codeview::lift(&image, &places, &mut object, omitted)?;
    stubs.iter().for_each(|stub| stub.take_line(&mut object));
    Ok(object)
}

fn check_arch(found: Arch, to: Option<Target>) -> Result<()> {
    match to {
        Some(to) if to.arch != found => Err(Error::usage(problem!(
            "it is built for {found}, and code cannot be lifted to {to}",
            "name a system on the same architecture"
        ))),
        _ => Ok(()),
    }
}
