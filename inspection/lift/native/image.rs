//! Relocates an input's debug and unwind sections.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::inspection::lift::faults::damaged;
use crate::inspection::lift::image::{self, Image};
use crate::inspection::lift::input::{Form, Input, Relocation, Role, Section};
use crate::model::error::Result;
use crate::model::field::Field;
use crate::model::field::riscv::{Term, leb_term};
use crate::model::object::reloc::Reloc;
use crate::model::object::section::Width;
use crate::model::object::symbol::SectionKind;

pub fn image<'a>(input: &'a Input<'_>) -> Result<Image<'a>> {
    let mut image =
        Image { format: input.format, debug: HashMap::default(), sections: Vec::new(), pointers: HashMap::default() };
    for section in &input.sections {
        let Some(address) = section.address else { continue };
        let bytes =
            if section.role == Role::Stated { Cow::Borrowed(&*section.bytes) } else { relocated(input, section)? };
        if let Role::Debug(name) = section.role {
            let joined = image.debug.entry(name.into()).or_default();
            if joined.is_empty() {
                *joined = bytes
            } else {
                joined.to_mut().extend_from_slice(&bytes)
            }
            continue;
        }
        image.sections.push(image::Section { name: section.name, address, bytes });
        for each in section.relocations.iter().filter(|_| section.kind != SectionKind::Code) {
            let (at, to) = (address + u64::from(each.offset), input.address_of(each.symbol));
            image.pointers.extend(match each.form {
                Form::Plain(Reloc::Abs64 | Reloc::Abs32) => Some((at, to.wrapping_add_signed(each.addend))),
                Form::Plain(Reloc::GotRel32 | Reloc::GotRel64) => Some((input.got_entry_of(each.symbol), to)),
                _ => None,
            });
        }
    }
    image.sections.sort_by_key(|section| (section.address, section.bytes.len()));
    Ok(image)
}

fn relocated<'a>(input: &Input<'_>, section: &'a Section<'_>) -> Result<Cow<'a, [u8]>> {
    let mut bytes = Cow::Borrowed(&*section.bytes);
    for each in &section.relocations {
        let Some((field, value)) = outcome(input, section.address.unwrap_or(0), each) else { continue };
        let outside =
            |_| damaged(format_args!("the relocation at {}+{:#x} lies outside it", section.name, each.offset));
        field.write_truncated(bytes.to_mut(), each.offset.into(), value).map_err(outside)?;
    }
    Ok(bytes)
}

/// The field and its value, for the kinds that records use.
fn outcome(
    input: &Input<'_>,
    start: u64,
    &Relocation { offset, form, symbol, addend }: &Relocation,
) -> Option<(Field, u64)> {
    use Reloc::*;
    let (to, place) = (input.address_of(symbol), start + u64::from(offset));
    let (size, value) = match form {
        Form::Plain(Abs64 | TlsBlockOffset64) => (8, to),
        Form::Plain(Abs32 | Abs32Signed | ImageRel32 | SectionRel32 | TlsBlockOffset) => (4, to),
        Form::Plain(Rel64) => (8, to.wrapping_sub(place)),
        Form::Plain(Rel32 | Plt32) => (4, to.wrapping_sub(place)),
        Form::Plain(GotRel64) => (8, input.got_entry_of(symbol).wrapping_sub(place)),
        Form::Plain(GotRel32) => (4, input.got_entry_of(symbol).wrapping_sub(place)),
        Form::Plain(_) => return None,
        Form::Difference(width, from) => {
            let field = match width {
                Width::Bits8 => Field::signed(1),
                Width::Bits16 => Field::signed(2),
                Width::Bits32 => Field::signed(4),
                Width::Bits64 => Field::signed(8),
                Width::Uleb128 => leb_term(Term::Set),
            };
            return Some((field, to.wrapping_sub(input.address_of(from)).wrapping_add_signed(addend)));
        }
    };
    Some((Field::signed(size), value.wrapping_add_signed(addend)))
}
