//! `.debug$T`: each record once, and after all those that it names.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::output::Output;
use crate::codeview::kinds::*;
use crate::codeview::record::{MAX_RECORD, Put};

#[derive(Default)]
pub struct Table(IndexSet<Vec<u8>, RandomState>);

impl Table {
    /// The index of a record, which is added if it is new.
    pub fn add(&mut self, kind: u16, fields: impl FnOnce(&mut Output) -> &mut Output) -> u32 {
        let mut record = Output::default();
        record.record(kind, |out| fields(out).align_type());
        FIRST_INDEX + self.0.insert_full(record.bytes).0 as u32
    }

    pub fn string(&mut self, text: &str) -> u32 {
        self.add(LF_STRING_ID, |out| out.u32(0).name(text))
    }

    /// Each record of a long list ends by naming the next, so the last is added first.
    pub fn field_list(&mut self, fields: &Fields) -> u32 {
        let last = self.add(LF_FIELDLIST, |out| out.put(&fields.last));
        let earlier = fields.full.iter().rev();
        earlier.fold(last, |next, own| self.add(LF_FIELDLIST, |out| out.put(own).u16(LF_INDEX).u16(0).u32(next)))
    }

    pub fn finish(self) -> Vec<u8> {
        let mut out = Output::section();
        out.bytes.extend(self.0.into_iter().flatten());
        out.bytes
    }
}

/// The members of a struct or the values of an enum, cut into as many records as they need.
#[derive(Default)]
pub struct Fields {
    full: Vec<Vec<u8>>,
    last: Vec<u8>,
    /// Debuggers read the list to its end, so a count that has saturated loses nothing.
    pub count: u16,
}

impl Fields {
    pub fn add(&mut self, kind: u16, fields: impl FnOnce(&mut Output) -> &mut Output) {
        // A record's header, and the `LF_INDEX` that continues it.
        const OVERHEAD: usize = 12;
        let mut member = Output::default();
        fields(member.u16(kind)).align_type();
        if self.last.len() + member.bytes.len() + OVERHEAD > MAX_RECORD {
            self.full.push(std::mem::take(&mut self.last));
        }
        self.last.append(&mut member.bytes);
        self.count = self.count.saturating_add(1);
    }
}
