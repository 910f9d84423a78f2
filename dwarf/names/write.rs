//! Lays an index out: a header, the lists of units, a hash table of the names, abbreviations, and a pool of entries.

use foldhash::fast::FixedState;
use gimli::constants::{self as dw, DwForm, DwIdx, DwTag};
use gimli::{SectionId, case_folding_djb_hash};
use indexmap::IndexSet;
use rayon::prelude::*;

use super::{Entry, Index, Name, Parent, Unit};
use crate::dwarf::output::Output;

const VERSION: u32 = 5;
const NAMES_IN_BUCKET: usize = 2;

/// An entry's tag, and the form of each of `ATTRIBUTES` that it has.
type Abbreviation = (DwTag, [Option<DwForm>; 4]);

const ATTRIBUTES: [DwIdx; 4] =
    [dw::DW_IDX_compile_unit, dw::DW_IDX_type_unit, dw::DW_IDX_die_offset, dw::DW_IDX_parent];

struct Pool {
    out: Output,
    unit_form: DwForm,
    abbreviations: IndexSet<Abbreviation, FixedState>,
    /// Where each name's entries start.
    starts: Vec<u32>,
}

impl Index<'_> {
    /// The section of a linked image. `None` if it is too large for 32-bit offsets.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        // gdb 13 reads a unit's number in no form of a fixed size.
        let bytes = self.write(dw::DW_FORM_udata, |out, _, offset| out.put(&offset.to_le_bytes())).bytes;
        (bytes.len() < 0xffff_fff0).then_some(bytes)
    }

    /// A unit's number is `DW_FORM_udata` or `DW_FORM_data4`, as `unit_form` says. `refer` writes an offset into
    /// another section.
    pub(super) fn write(&self, unit_form: DwForm, refer: impl Fn(&mut Output, SectionId, u32)) -> Output {
        let bucket_count = self.names.len().div_ceil(NAMES_IN_BUCKET).max(1) as u32;
        let hashed = |(text, name): (&&[u8], _)| (case_folding_djb_hash(&String::from_utf8_lossy(text)), name);
        let mut names: Vec<(u32, &Name)> = self.names.iter().map(hashed).collect();
        names.par_sort_by_key(|&(hash, _)| (hash % bucket_count, hash));
        let mut buckets = vec![0; bucket_count as usize];
        for (position, (hash, _)) in names.iter().enumerate().rev() {
            buckets[(hash % bucket_count) as usize] = position as u32 + 1;
        }
        let pool = self.pool(&names, unit_form);
        let abbreviations = abbreviations(&pool.abbreviations);

        let mut out = Output::new(SectionId::DebugNames);
        let start = out.reserve();
        words(&mut out, [VERSION]);
        words(&mut out, [self.units.len(), self.local_types.len(), self.foreign_types.len()].map(|count| count as u32));
        // The last word is the size of an augmentation string.
        words(&mut out, [bucket_count, names.len() as u32, abbreviations.len() as u32, 0]);
        self.units.iter().chain(&self.local_types).for_each(|&unit| refer(&mut out, SectionId::DebugInfo, unit));
        self.foreign_types.iter().for_each(|signature| out.put(&signature.to_le_bytes()));
        words(&mut out, buckets.into_iter().chain(names.iter().map(|&(hash, _)| hash)));
        names.iter().for_each(|(_, name)| refer(&mut out, SectionId::DebugStr, name.offset));
        words(&mut out, pool.starts);
        out.put(&abbreviations);
        out.put(&pool.out.bytes);
        // Padding between two objects' indexes would be read as a third.
        out.bytes.resize(out.bytes.len().next_multiple_of(4), 0);
        out.close(start);
        out
    }

    fn pool(&self, names: &[(u32, &Name)], unit_form: DwForm) -> Pool {
        let (abbreviations, starts) = Default::default();
        let mut pool = Pool { out: Output::new(SectionId::DebugNames), unit_form, abbreviations, starts };
        let (mut offsets, mut parents) = (vec![0; self.entries.len()], Vec::new());
        for (_, name) in names {
            pool.starts.push(pool.out.position());
            for &position in &name.entries {
                let entry = self.entries[position as usize];
                offsets[position as usize] = pool.out.position();
                pool.add(entry, self.local_types.len() as u32);
                if let Parent::Entry(parent) = entry.parent {
                    parents.push((pool.out.reserve(), parent));
                }
            }
            pool.out.byte(0);
        }
        parents.into_iter().for_each(|(field, parent)| pool.out.patch(field, offsets[parent as usize]));
        pool
    }
}

impl Pool {
    /// Writes an entry up to its parent's offset. Foreign type units are numbered after the `local_types`.
    fn add(&mut self, entry: Entry, local_types: u32) {
        let numbers = match entry.unit {
            Unit::Compilation(number) => [Some(number), None],
            Unit::LocalType(number) => [None, Some(number)],
            Unit::ForeignType { number, skeleton } => [skeleton, Some(local_types + number)],
        };
        let parent = match entry.parent {
            Parent::Unstated => None,
            Parent::None => Some(dw::DW_FORM_flag_present),
            Parent::Entry(_) => Some(dw::DW_FORM_ref4),
        };
        let [unit, type_unit] = numbers.map(|number| number.and(Some(self.unit_form)));
        let (code, _) = self.abbreviations.insert_full((entry.tag, [unit, type_unit, Some(dw::DW_FORM_ref4), parent]));
        self.out.unsigned(code as u64 + 1);
        for number in numbers.into_iter().flatten() {
            if self.unit_form == dw::DW_FORM_udata { self.out.unsigned(number) } else { words(&mut self.out, [number]) }
        }
        words(&mut self.out, [entry.offset]);
    }
}

fn abbreviations(all: &IndexSet<Abbreviation, FixedState>) -> Vec<u8> {
    let mut out = Output::new(SectionId::DebugNames);
    for (code, (tag, forms)) in (1u64..).zip(all) {
        out.unsigned(code);
        out.unsigned(tag.0);
        let attributes = ATTRIBUTES.iter().zip(forms).filter_map(|(name, form)| form.map(|form| [name.0, form.0]));
        attributes.flatten().for_each(|number| out.unsigned(number));
        out.put(&[0, 0]);
    }
    out.byte(0);
    out.bytes
}

fn words(out: &mut Output, words: impl IntoIterator<Item = u32>) {
    words.into_iter().for_each(|word| out.put(&word.to_le_bytes()));
}
