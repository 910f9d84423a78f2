//! Line records as a DWARF 5 line program: a sequence for each function, so that each can be dropped alone.
//!
//! gimli's writer is not used: it cannot list a file twice, and binutils wants the main file as both file 0 and file 1.

use foldhash::fast::RandomState;
use gimli::SectionId;
use gimli::constants as dw;
use indexmap::IndexSet;

use super::output::{Output, Pending};
use super::paths::{Paths, split_absolute};
use crate::model::object::ids::SymbolId;
use crate::model::object::source::{Line, Marks, Unit};
use crate::model::object::symbol::Symbol;

const LINE_BASE: i8 = -5;
const LINE_RANGE: u8 = 14;
const OPCODE_BASE: u8 = 13;
const OPERAND_COUNTS: [u8; OPCODE_BASE as usize - 1] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];

/// One unit's program. The header lists the files, so it is written last.
pub struct Program<'a> {
    word: u8,
    unit: &'a Unit,
    /// The unit's files. DWARF numbers them from 1.
    files: IndexSet<&'a str, RandomState>,
    /// Caches the last path given to `file` and its number, since the next path is nearly always the same.
    recent: (&'a str, u32),
    body: Output,
}

/// The registers of DWARF's line machine that outlast a row.
struct Registers {
    file: u32,
    row: Line,
}

impl<'a> Program<'a> {
    pub fn new(unit: &'a Unit, word: u8) -> Self {
        let (main_file, body) = (&*unit.name, Output::new(SectionId::DebugLine));
        Self { word, unit, files: IndexSet::from_iter([main_file]), recent: (main_file, 1), body }
    }

    /// The number of a file, which this adds to the list.
    pub fn file(&mut self, path: &'a str) -> u32 {
        if self.recent.0 != path {
            self.recent = (path, self.files.insert_full(path).0 as u32 + 1);
        }
        self.recent.1
    }

    pub fn add_function(&mut self, id: SymbolId, function: &'a Symbol) {
        let size = function.size() as u32;
        if let [only] = &function.lines[..] {
            let file = self.file(&only.file);
            return self.sequence(id, size, only.rows.iter().map(|&row| (file, row)));
        }
        let mut rows = Vec::new();
        for lines in &function.lines {
            let file = self.file(&lines.file);
            rows.extend(lines.rows.iter().map(|&row| (file, row)));
        }
        rows.sort_by_key(|(_, row)| row.offset);
        self.sequence(id, size, rows.into_iter());
    }

    fn sequence(&mut self, function: SymbolId, size: u32, rows: impl Iterator<Item = (u32, Line)>) {
        let mut rows = rows.peekable();
        if rows.peek().is_none() {
            return;
        }
        let out = &mut self.body;
        out.put(&[0, 1 + self.word, dw::DW_LNE_set_address.0]);
        out.pending(self.word, Pending::Address(function), 0);
        finish_sequence(out, size, rows);
    }

    /// Appends the program to `.debug_line`, with or without a column for the text of its files.
    pub fn write(&self, directory: &'a str, with_text: bool, paths: &mut Paths<'a>, out: &mut Output) {
        let (length, header_length) = start_header(out, 5, self.word);
        self.write_files(directory, with_text, paths, out);
        out.close(header_length);
        out.append(&self.body);
        out.close(length);
    }

    /// Writes the tables of directories and files. Go and valgrind prefix a file's directory even to an absolute name,
    /// so an absolute path is split into a directory and a name, unless the unit wants it whole.
    fn write_files(&self, directory: &'a str, with_text: bool, paths: &mut Paths<'a>, out: &mut Output) {
        let string = |out: &mut Output, offset| out.pending(4, Pending::Offset(SectionId::DebugLineStr), offset);
        let split = |file: &'a str| split_absolute(file).filter(|_| !self.unit.whole_paths.contains(file));
        // The directories of absolute paths, numbered from 1. Directory 0 is the unit's own.
        let others: IndexSet<_, RandomState> = self.files.iter().filter_map(|&file| Some(split(file)?.0)).collect();
        columns(out, &[(dw::DW_LNCT_path, dw::DW_FORM_line_strp)]);
        out.unsigned(others.len() as u64 + 1);
        [directory].iter().chain(&others).for_each(|&each| string(out, paths.offset(each)));

        let all = [
            (dw::DW_LNCT_path, dw::DW_FORM_line_strp),
            (dw::DW_LNCT_directory_index, dw::DW_FORM_udata),
            (dw::DW_LNCT_LLVM_source, dw::DW_FORM_line_strp),
        ];
        columns(out, &all[..2 + usize::from(with_text)]);
        out.unsigned(self.files.len() as u64 + 1);
        for &file in self.files.first().into_iter().chain(&self.files) {
            let parts = split(file);
            string(out, paths.offset(parts.map_or(file, |(_, name)| name)));
            let directory = parts.and_then(|(directory, _)| others.get_index_of(directory));
            out.unsigned(directory.map_or(0, |index| index as u64 + 1));
            if with_text {
                string(out, paths.text_offset(file));
            }
        }
    }
}

/// Writes a header of version 4 or 5, up to its tables. Returns the places of the program's length and of the header's.
pub fn start_header(out: &mut Output, version: u16, word: u8) -> (usize, usize) {
    let length = out.reserve();
    out.put(&version.to_le_bytes());
    if version >= 5 {
        out.put(&[word, 0]);
    }
    let header_length = out.reserve();
    out.put(&[1, 1, 1, LINE_BASE as u8, LINE_RANGE, OPCODE_BASE]);
    out.put(&OPERAND_COUNTS);
    (length, header_length)
}

/// Writes the rows, each with its file, of a sequence whose address has been set and that covers `size` bytes.
pub fn finish_sequence(out: &mut Output, size: u32, rows: impl Iterator<Item = (u32, Line)>) {
    let mut registers = Registers { file: 1, row: Line::new(0, 1) };
    rows.for_each(|(file, row)| registers.advance(out, file, row));
    out.byte(dw::DW_LNS_advance_pc.0);
    out.unsigned(size - registers.row.offset);
    out.put(&[0, 1, dw::DW_LNE_end_sequence.0]);
}

fn columns(out: &mut Output, columns: &[(dw::DwLnct, dw::DwForm)]) {
    out.byte(columns.len() as u8);
    for (content, form) in columns {
        out.unsigned(content.0);
        out.unsigned(form.0);
    }
}

impl Registers {
    fn advance(&mut self, out: &mut Output, file: u32, row: Line) {
        for (opcode, old, new) in
            [(dw::DW_LNS_set_file, self.file, file), (dw::DW_LNS_set_column, self.row.column, row.column)]
        {
            if old != new {
                out.byte(opcode.0);
                out.unsigned(new);
            }
        }
        if row.discriminator != 0 {
            let operand = gimli::leb128::write::Leb128::unsigned(row.discriminator.into());
            out.put(&[0, 1 + operand.bytes().len() as u8, dw::DW_LNE_set_discriminator.0]);
            out.put(operand.bytes());
        }
        let flags = [
            (dw::DW_LNS_negate_stmt, (row.marks ^ self.row.marks).contains(Marks::STATEMENT)),
            (dw::DW_LNS_set_prologue_end, row.marks.contains(Marks::PROLOGUE_END)),
            (dw::DW_LNS_set_epilogue_begin, row.marks.contains(Marks::EPILOGUE_BEGIN)),
        ];
        flags.into_iter().filter(|&(_, set)| set).for_each(|(opcode, _)| out.byte(opcode.0));

        // One special opcode advances both the line and the address, if each is near.
        let (mut lines, mut bytes) = (i64::from(row.line) - i64::from(self.row.line), row.offset - self.row.offset);
        let base = i64::from(LINE_BASE);
        if !(base..base + i64::from(LINE_RANGE)).contains(&lines) {
            out.byte(dw::DW_LNS_advance_line.0);
            out.signed(std::mem::take(&mut lines));
        }
        let opcode = OPCODE_BASE + (lines - base) as u8;
        if bytes > u32::from((u8::MAX - opcode) / LINE_RANGE) {
            out.byte(dw::DW_LNS_advance_pc.0);
            out.unsigned(std::mem::take(&mut bytes));
        }
        out.byte(opcode + bytes as u8 * LINE_RANGE);
        *self = Self { file, row };
    }
}
