//! The output's `.eh_frame`: the FDEs of the functions that stay, and each distinct CIE once.
//!
//! An unwinder needs to know, for any instruction, where the caller's registers are. Each function has a *frame
//! description entry* (FDE) that says so, and what many FDEs have in common lies in a *common information entry* (CIE).
//! `dwarf/frame/mod.rs` explains their contents. (The Linux Standard Base Core Specification, "Exception Frames".) A
//! linker needs only the start of each:
//!
//! ```text
//! 0  length of the rest     0 ends the section
//! 4  CIE pointer            0 in a CIE; in an FDE, the distance from here back to its CIE
//! 8  the function's start   in an FDE; this has the record's first relocation
//! ```
//!
//! An object has one `.eh_frame` for all its functions, so it cannot be linked like other sections. As a whole it would
//! keep every function from garbage collection, and an FDE for a COMDAT copy that lost would describe nothing. So
//! `read/eh_frame.rs` cuts it into records, and ties each FDE to its function's input section. This file chooses the
//! records that stay. Nearly every object has the same one or two CIEs, and those are equal if their bytes are and
//! their relocations name the same symbols, since one may point to a personality routine.
//!
//! The CIE pointer has no relocation, so it is worked out anew as the record is written, in `write/eh_frame.rs`. It
//! only leads backwards, and so a CIE lies with the first object that uses it. Each object's records are contiguous,
//! which lets the objects be written in parallel.
//!
//! Records differ in length, so an unwinder could only search them one by one. `.eh_frame_hdr` is the index that the
//! linker adds: 12 bytes, and then 8 for each FDE, sorted by the function's address. The unwinder finds it through the
//! `PT_GNU_EH_FRAME` program header. `dwarf/frame/header.rs` has its layout.

use std::collections::HashMap;

use rayon::prelude::*;

use crate::dwarf::frame::records::TERMINATOR;
use crate::lowering::elf::read::eh_frame::Span;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::{LE, Rela};
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::link::gc::Live;
use crate::lowering::link::ids::{AtomId, ObjectId};

pub struct Frames {
    /// By object.
    pub shares: Vec<Share>,
    /// Where the records end, and the terminator starts.
    pub end: u64,
    pub function_count: usize,
}

/// One object's records: the CIEs that no earlier object had, and then its FDEs.
#[derive(Default)]
pub struct Share {
    pub start: u64,
    pub size: u64,
    /// Where each CIE lies in the section, if an FDE that stays uses it.
    cies: Vec<Option<u64>>,
    own_cies: Vec<u32>,
    fdes: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub span: Span<'a>,
    /// Where it lies in the output section.
    pub offset: u64,
    /// For an FDE, where its CIE lies.
    pub cie: Option<u64>,
}

impl<'a> Record<'a> {
    /// The relocation that gives an FDE's function.
    pub fn function(&self) -> Option<&'a Rela> {
        self.cie.and(self.span.relocations.first())
    }

    /// The relocations besides the one that gives an FDE's function.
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

    /// Each input `.eh_frame` or `.sframe` atom, with the output offset of its object's records. They need an address,
    /// since start files define a symbol such as `__EH_FRAME_BEGIN__` in one.
    pub fn atoms(&self, program: &Program<'_>) -> Vec<(AtomId, u64)> {
        let atoms = |(object, share): (&Object<'_>, &Share)| {
            object.atoms().filter(|(_, atom)| atom.is_frames).map(|(id, _)| (id, share.start)).collect::<Vec<_>>()
        };
        program.objects.par_iter().zip(&self.shares).flat_map_iter(atoms).collect()
    }

    /// The relocations of an object's records, besides those that give the FDEs' functions.
    pub fn relocations<'a>(&self, program: &Program<'a>, id: ObjectId) -> impl Iterator<Item = (AtomId, &'a [Rela])> {
        let object = &program.objects[id.index()];
        self.records(object).map(|record| (object.atom_id(record.span.atom), record.others()))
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
}

impl Share {
    /// Chooses the FDEs. `Frames::choose` then places the CIEs, which are only marked here, and adds their sizes.
    fn of(object: &Object<'_>, live: &Live) -> Self {
        let mut share = Self { cies: vec![None; object.contents.cies.len()], ..Self::default() };
        let fdes = object.contents.fdes.iter().zip(0..);
        for (fde, index) in fdes.filter(|(fde, _)| live.has(object.atom_id(fde.function))) {
            share.fdes.push(index);
            share.size += u64::from(fde.span.size);
            share.cies[fde.cie as usize] = Some(0);
        }
        share
    }
}
