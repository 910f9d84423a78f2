//! Reads Mach-O's `__compact_unwind`.

use super::found::{Found, frame_of};
use crate::dwarf::frame::compact;
use crate::dwarf::frame::decoded::{Decoded, Stop};
use crate::dwarf::frame::shape::Shape;
use crate::inspection::lift::faults::damaged;
use crate::inspection::lift::image::Image;
use crate::model::error::Result;
use crate::model::object::frame::State;
use crate::model::object::register::Machine;
use crate::model::target::Arch;

/// The functions that have a word. Those whose word leaves them to DWARF are left out.
pub fn read(image: &Image<'_>, arch: Arch) -> Result<Vec<Found>> {
    let (machine, mut all) = (Machine::of(arch), Vec::new());
    for entry in image.sections_named("__compact_unwind").flat_map(|section| section.bytes.as_chunks::<32>().0) {
        let field = |index: usize| u64::from_le_bytes(entry.as_chunks().0[index]);
        let (address, size, word) = (field(0), field(1) & u64::from(u32::MAX), (field(1) >> 32) as u32);
        let code = image.bytes_at(address).unwrap_or_default();
        let Some(Decoded { frame, stop }) = compact::read::frame(arch, word, code) else { continue };
        let body = Shape::of(machine, &frame, frame.prologue.iter().fold(State::at_entry(machine), State::after));
        let frame = match stop {
            None => Ok(frame_of(arch, &[(0, body.clone())])),
            Some(Stop::Foreign(what)) => Err(what),
            Some(Stop::Damaged) => return Err(damaged(format_args!("the compact unwind word {word:#x} is not valid"))),
        };
        let [personality, data] = [2, 3].map(|index| Some(field(index)).filter(|&address| address != 0));
        all.push(Found { body: Some(body), personality, data, ..Found::new(address, size, frame) });
    }
    Ok(all)
}
