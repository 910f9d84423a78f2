//! Functions whose last instruction is a call.
//!
//! Windows finds a frame by its return address, which then lies past the function's end. So the function's entry has to
//! cover one more instruction, as it does where compilers put a trap there.

use super::Emitter;
use crate::model::error::{Result, problem};
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::Reloc;
use crate::model::object::symbol::{Place, Section};
use crate::model::target::Arch;

/// The first bytes of x86-64's traps and no-ops. The unwinder might read any other instruction as an epilogue.
const PADDING: [u8; 5] = [0xcc, 0x90, 0x66, 0x0f, 0];
const BRK: [u8; 4] = 0xd420_0020_u32.to_le_bytes();

impl Emitter<'_> {
    /// How many bytes each function's `.pdata` entry covers. Where a section ends with a call, this appends a trap.
    pub fn covered_sizes(&mut self, framed: &[SymbolId]) -> Result<Vec<u64>> {
        let (object, arch, mut starts) = (self.object, self.object.arch(), None);
        let trap = if arch == Arch::X86_64 { &[self.machine.trap][..] } else { &BRK };
        let mut sizes = Vec::with_capacity(framed.len());
        for symbol in framed.iter().map(|&id| object.symbol(id)) {
            let Some(place) = symbol.place.filter(|&it| ends_with_call(arch, &object.sections[it.section], it)) else {
                sizes.push(symbol.size());
                continue;
            };
            let (bytes, end) = (&object.sections[place.section].bytes, place.offset + place.size);
            let starts = starts.get_or_insert_with(|| {
                let places = object.symbols.iter().filter_map(|symbol| symbol.place).filter(|place| place.size != 0);
                places.map(|place| (place.section, place.offset)).collect::<foldhash::HashSet<_>>()
            });
            match bytes.get(end as usize) {
                None => {
                    let bytes = self.file.sections[place.section].bytes.to_mut();
                    bytes.truncate(end as usize);
                    bytes.extend_from_slice(trap);
                }
                // AArch64's unwinder steps back from the return address to the call, so the entry need not grow.
                Some(_) if arch == Arch::Aarch64 => {
                    sizes.push(place.size);
                    continue;
                }
                Some(next) if PADDING.contains(next) && !starts.contains(&(place.section, end)) => {}
                Some(_) => {
                    return Err(symbol.error(problem!(
                        "it ends with a call, and other code follows at once, so Windows would not find its frame",
                        "put a trap after the call, or give it a section of its own"
                    )));
                }
            }
            sizes.push(place.size + trap.len() as u64);
        }
        Ok(sizes)
    }
}

fn ends_with_call(arch: Arch, section: &Section, Place { offset, size, .. }: Place) -> bool {
    let end = offset + size;
    let code = section.bytes.get(offset as usize..end as usize).unwrap_or_default();
    if arch == Arch::Aarch64 {
        let last = code.last_chunk().map_or(0, |&word| u32::from_le_bytes(word));
        // `bl`, or `blr` with or without authentication.
        return last >> 26 == 0x25 || last & 0xfeff_f000 == 0xd63f_0000;
    }
    let last_field = section.relocations.binary_search_by_key(&end.wrapping_sub(4), |it| it.offset.into());
    let last_kind = last_field.ok().map(|index| section.relocations[index].kind);
    match *code {
        [.., 0xe8, _, _, _, _] if last_kind == Some(Reloc::Call) => true,
        [.., 0xff, 0x15, _, _, _, _] if last_kind.is_some() => true,
        _ if last_kind.is_some() => false,
        [.., 0xe8, a, b, c, d] if within(section, end, i32::from_le_bytes([a, b, c, d])) => true,
        // No call has an operand that ends as `ret` or `int3` would.
        [.., 0xc3 | 0xcc] => false,
        // Indirect calls, through a register or memory: one pattern for each length of operand.
        [.., 0xff, 0xd0..=0xd7 | 0x10..=0x13 | 0x16 | 0x17]
        | [.., 0xff, 0x14 | 0x50..=0x53 | 0x55..=0x57, _]
        | [.., 0xff, 0x54, _, _]
        | [.., 0xff, 0x15 | 0x90..=0x93 | 0x95..=0x97, _, _, _, 0 | 0xff]
        | [.., 0xff, 0x14 | 0x94, _, _, _, _, 0 | 0xff] => true,
        _ => false,
    }
}

/// Whether a call's target lies in its own section, as it must if the call has no relocation.
fn within(section: &Section, end: u64, distance: i32) -> bool {
    end.checked_add_signed(distance.into()).is_some_and(|target| target < section.size())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::object::symbol::SectionKind;

    fn is_call(arch: Arch, code: &str) -> bool {
        let section = Section::new(SectionKind::Code, 1, hex::decode(code).unwrap());
        ends_with_call(arch, &section, Place { section: 0, offset: 0, size: section.size() })
    }

    #[test]
    fn every_form_of_call_is_told_from_the_ends_of_other_functions() {
        for code in ["ffd1", "41ffd3", "ff10", "ff1424", "ff5008", "ff542420", "ff9000010000", "53e8faffffff"] {
            assert!(is_call(Arch::X86_64, code), "{code}");
        }
        for code in ["ffd190", "ffd1cc", "ffe1", "89e85b5e5dc3", "e9fbffffff", "ebfe", "0f0b", "ffff50c3"] {
            assert!(!is_call(Arch::X86_64, code), "{code}");
        }
        assert!(["00000094", "00013fd6"].iter().all(|code| is_call(Arch::Aarch64, code)));
        assert!(!["00000014", "00011fd6", "c0035fd6"].iter().any(|code| is_call(Arch::Aarch64, code)));
    }
}
