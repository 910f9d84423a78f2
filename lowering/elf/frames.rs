//! The output's `.eh_frame`: the FDEs of the functions that stay, and each distinct CIE once.

use std::collections::HashMap;

use rayon::prelude::*;

use super::image::Image;
use super::made::Made;
use super::program::Program;
use super::read::frames::Span;
use super::read::object::Object;
use super::read::{LE, Rela};
use super::relocations::Base;
use super::relocations::apply::{self, Window};
use super::relocations::refusal::Refusal;
use crate::dwarf::frame::header;
use crate::dwarf::frame::records::{CIE_POINTER, FUNCTION_POINTER, TERMINATOR};
use crate::lowering::link::gc::Live;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::output::Chunk;
use crate::model::error::Result;

pub struct Frames {
    /// By object.
    shares: Vec<Share>,
    /// Without the terminator.
    end: u64,
    pub function_count: usize,
}

/// One object's records: the CIEs that no earlier object had, and then its FDEs.
#[derive(Default)]
struct Share {
    start: u64,
    size: u64,
    /// Where each CIE lies in the section, if an FDE that stays uses it.
    cies: Vec<Option<u64>>,
    own_cies: Vec<u32>,
    fdes: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub span: Span<'a>,
    /// In the section.
    pub offset: u64,
    /// For an FDE, where its CIE lies.
    cie: Option<u64>,
}

impl<'a> Record<'a> {
    /// The relocation that gives an FDE's function.
    fn function(&self) -> Option<&'a Rela> {
        self.cie.and(self.span.relocations.first())
    }

    /// The rest.
    pub fn others(&self) -> &'a [Rela] {
        &self.span.relocations[usize::from(self.cie.is_some())..]
    }
}

impl Frames {
    pub fn choose(program: &Program<'_>, live: &Live) -> Self {
        let mut shares: Vec<_> = program.objects.par_iter().map(|object| Share::of(object, live)).collect();
        let (mut known, mut end) = (HashMap::<_, _, foldhash::fast::FixedState>::default(), 0);
        for (object, share) in program.objects.iter().zip(&mut shares) {
            share.start = end;
            let used = object.contents.cies.iter().zip(&mut share.cies).zip(0..).filter(|((_, at), _)| at.is_some());
            for ((cie, offset), index) in used {
                let meaning = |it: &Rela| {
                    let symbol = object.symbol_id(it.r_sym(LE, false) as usize);
                    (it.r_offset.get(LE) - u64::from(cie.start), it.r_type(LE, false).0, symbol, it.r_addend.get(LE))
                };
                let key = (cie.bytes(object), cie.relocations.iter().map(meaning).collect::<Vec<_>>());
                *offset = Some(*known.entry(key).or_insert_with(|| {
                    share.own_cies.push(index);
                    end += u64::from(cie.size);
                    end - u64::from(cie.size)
                }));
            }
            end += share.size;
            share.size = end - share.start;
        }
        Self { function_count: shares.iter().map(|share| share.fdes.len()).sum(), shares, end }
    }

    pub fn size(&self) -> u64 {
        if self.end == 0 { 0 } else { self.end + TERMINATOR.len() as u64 }
    }

    /// The atoms that were cut up, each with its object's offset: start files mark the records' start with a symbol.
    pub fn atoms(&self, program: &Program<'_>) -> Vec<(AtomId, u64)> {
        let atoms = |(object, share): (&Object<'_>, &Share)| {
            object.atoms().filter(|(_, atom)| atom.is_frames).map(|(id, _)| (id, share.start)).collect::<Vec<_>>()
        };
        program.objects.par_iter().zip(&self.shares).flat_map_iter(atoms).collect()
    }

    /// An object's records, in order.
    pub fn records<'a>(&self, object: &Object<'a>) -> impl Iterator<Item = Record<'a>> {
        let (share, contents) = (&self.shares[object.id.index()], &object.contents);
        let cies = share.own_cies.iter().map(|&index| (contents.cies[index as usize], None));
        let fdes = share.fdes.iter().map(|&index| &contents.fdes[index as usize]);
        let mut next = share.start;
        cies.chain(fdes.map(|fde| (fde.span, share.cies[fde.cie as usize]))).map(move |(span, cie)| {
            next += u64::from(span.size);
            Record { span, offset: next - u64::from(span.size), cie }
        })
    }

    pub fn chunks<'i>(&'i self, image: &'i Image<'_, '_>, offset: u64) -> impl Iterator<Item = Chunk<'i>> {
        let shares = image.program.objects.iter().zip(&self.shares).map(move |(object, share)| {
            Chunk::new(offset + share.start, share.size, move |out| {
                self.records(object).try_for_each(|record| write(image, object, &record, out))
            })
        });
        shares.chain([Chunk::bytes(offset + self.end, TERMINATOR)])
    }

    pub fn write_header(&self, image: &Image<'_, '_>, out: &mut Vec<u8>) {
        let frames = image.start(Made::Frames);
        let entries = image.program.objects.par_iter().flat_map_iter(|object| {
            let entry =
                move |record: Record<'_>| Some((function(image, object, record.function()?), frames + record.offset));
            self.records(object).filter_map(entry)
        });
        header::write(image.start(Made::FrameHeader), frames, entries.collect(), out);
    }
}

impl Share {
    /// With the size of its FDEs alone, and its CIEs only marked.
    fn of(object: &Object<'_>, live: &Live) -> Self {
        let mut share = Self { cies: vec![None; object.contents.cies.len()], ..Self::default() };
        for (fde, index) in
            object.contents.fdes.iter().zip(0..).filter(|(fde, _)| live.has(object.atom_id(fde.function)))
        {
            share.fdes.push(index);
            share.size += u64::from(fde.span.size);
            share.cies[fde.cie as usize] = Some(0);
        }
        share
    }
}

/// An FDE describes its own object's code, even if the name that it uses has gone to another definition.
pub fn function(image: &Image<'_, '_>, object: &Object<'_>, relocation: &Rela) -> u64 {
    image.target(&object.own_symbol(relocation.r_sym(LE, false) as usize)).at(relocation.r_addend.get(LE))
}

fn write<'a>(image: &Image<'_, 'a>, object: &Object<'a>, record: &Record<'a>, out: &mut Vec<u8>) -> Result<()> {
    let (program, atom, start) = (image.program, object.atom_id(record.span.atom), out.len());
    out.extend_from_slice(record.span.bytes(object));
    let (bytes, address) = (&mut out[start..], image.start(Made::Frames) + record.offset);
    if let (Some(cie), Some(relocation)) = (record.cie, record.function()) {
        let distance = (record.offset + CIE_POINTER as u64 - cie) as u32;
        bytes[CIE_POINTER..FUNCTION_POINTER].copy_from_slice(&distance.to_le_bytes());
        let (at, function) = (FUNCTION_POINTER as u64, function(image, object, relocation));
        let written = match (program.machine.row)(relocation.r_type(LE, false)) {
            Some(row) if row.base == Base::Place => {
                row.field.write(bytes, at, function.wrapping_sub(address + at)).map_err(Refusal::from)
            }
            Some(_) if program.shape.movable => Err(Refusal::NotPositionIndependent),
            Some(row) => row.field.write(bytes, at, function).map_err(Refusal::from),
            None => Err(Refusal::UnknownType),
        };
        written.map_err(|refusal| refusal.explain(program, atom, relocation))?;
    }
    apply::loaded(image, atom, record.others(), Window { bytes, start: record.span.start.into(), address })
}
