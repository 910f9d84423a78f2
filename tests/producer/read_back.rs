//! Random lines and frames go through a link, and gimli reads them back.

use std::collections::BTreeMap;

use downhaul::{
    Arch, Definition, Encoding, Frame, Kind, Library, Line, Link, Location, Object, Register, Reloc, Scope, SymbolKind,
    Type, Variable,
};
use gimli::{CfaRule, EndianSlice, LittleEndian, RegisterRule, UnwindSection};
use object::read::elf::ElfFile64;
use object::{Object as _, ObjectSection, ObjectSymbol};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{Machine, library, words, x86_object};

const FILES: [&str; 3] = ["main.toy", "lib/util.toy", "/usr/include/toy/prelude.toy"];
/// The callee-saved registers: the numbers that instructions encode, and DWARF's.
const SAVED: [(u8, u16); 6] = [(5, 6), (3, 3), (12, 12), (13, 13), (14, 14), (15, 15)];
const RSP: u16 = 7;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

#[derive(Clone, Debug, PartialEq)]
struct Row {
    offset: u32,
    file: String,
    line: u32,
    column: u32,
    /// Statement, prologue end and epilogue begin.
    flags: [bool; 3],
}

/// Rows with rising offsets, in steps both small and large.
fn any_rows() -> impl Strategy<Value = Vec<Row>> {
    let step = prop_oneof![4 => 1..20u32, 1 => 20..2000u32];
    let line = prop_oneof![4 => 0..20u32, 1 => any::<u32>()];
    prop::collection::vec((step, 0..FILES.len(), line, 0..300u32, any::<[bool; 3]>()), 1..12).prop_map(|rows| {
        let mut next = 0;
        let row = |(step, file, line, column, flags): (u32, usize, _, _, _)| {
            next += step;
            Row { offset: next - step, file: FILES[file].into(), line, column, flags }
        };
        rows.into_iter().map(row).collect()
    })
}

fn with_lines(mut definition: Definition, rows: &[Row]) -> Definition {
    let line = |row: &Row| {
        let line = Line::new(row.offset, row.line).column(row.column).statement(row.flags[0]);
        let line = if row.flags[1] { line.prologue_end() } else { line };
        if row.flags[2] { line.epilogue_begin() } else { line }
    };
    for file in FILES {
        definition = definition.lines(file, rows.iter().filter(|row| row.file == file).map(line));
    }
    definition
}

/// The CFA's register and offset, and the offset of each saved register.
type State = (u16, i64, BTreeMap<u16, i64>);

/// Real x86-64 code with its frame, and the state at each instruction that a processor running it would be in.
#[derive(Clone, Debug)]
struct Function {
    code: Vec<u8>,
    frame: Frame,
    states: Vec<(usize, State)>,
}

impl Function {
    /// Adds an instruction that runs in `state`, and returns its end.
    fn add(&mut self, instruction: &[u8], state: &State) -> u32 {
        self.states.push((self.code.len(), state.clone()));
        self.code.extend(instruction);
        self.code.len() as u32
    }

    fn step(&mut self, step: impl FnOnce(Frame) -> Frame) {
        self.frame = step(std::mem::take(&mut self.frame));
    }
}

fn stack_instruction(opcode: u8, number: u8) -> Vec<u8> {
    if number < 8 { vec![opcode + number] } else { vec![0x41, opcode + number - 8] }
}

/// A function that pushes registers, grows its stack, and has several bodies, each with an epilogue.
fn function(saved: &[(u8, u16)], has_base: bool, bytes: u32, bodies: &[usize], states_epilogues: bool) -> Function {
    let mut f = Function { code: Vec::new(), frame: Frame::new(), states: Vec::new() };
    let (mut state, mut depth): (State, i64) = ((RSP, 8, BTreeMap::new()), 8);
    let moved = |state: &mut State, depth: i64| state.1 = if state.0 == RSP { depth } else { state.1 };
    let register = |number| Register::general(Arch::X86_64, number);
    for &(number, column) in saved {
        let end = f.add(&stack_instruction(0x50, number), &state);
        f.step(|frame| frame.push(end, register(number)));
        depth += 8;
        moved(&mut state, depth);
        state.2.insert(column, -depth);
        if has_base && register(number) == Register::RBP {
            let end = f.add(&[0x48, 0x89, 0xe5], &state);
            f.step(|frame| frame.set_frame(end, Register::RBP, 0));
            state.0 = column;
        }
    }
    let end = f.add(&[&[0x48, 0x81, 0xec], &bytes.to_le_bytes()[..]].concat(), &state);
    f.step(|frame| frame.grow(end, bytes));
    moved(&mut state, depth + i64::from(bytes));
    for &length in bodies {
        let (mut state, mut depth, mut steps) = (state.clone(), depth, Vec::new());
        let start = f.add(&vec![0x90; length], &state);
        let shrunk = f.add(&[&[0x48, 0x81, 0xc4], &bytes.to_le_bytes()[..]].concat(), &state);
        moved(&mut state, depth);
        for &(number, column) in saved.iter().rev() {
            steps.push((f.add(&stack_instruction(0x58, number), &state), register(number)));
            depth -= 8;
            state.0 = if state.0 == column { RSP } else { state.0 };
            moved(&mut state, depth);
            state.2.remove(&column);
        }
        let end = f.add(&[0xc3], &state);
        if states_epilogues {
            let pop = |frame: Frame, (end, register)| frame.pop(end, register);
            f.step(|frame| steps.into_iter().fold(frame.epilogue(start..end).shrink(shrunk, bytes), pop));
        }
    }
    f
}

fn any_function() -> impl Strategy<Value = Function> {
    let saved = prop::sample::subsequence(&SAVED[..], 0..=SAVED.len()).prop_shuffle();
    let bodies = prop::collection::vec(prop_oneof![8 => 1..80usize, 2 => 80..400usize, 1 => 65_500..65_600usize], 1..4);
    (saved, any::<bool>(), 1..100_000u32, bodies, any::<bool>())
        .prop_map(|(saved, has_base, words, bodies, stated)| function(&saved, has_base, 8 * words, &bodies, stated))
}

/// An object with some of every kind of record.
pub fn any_object() -> impl Strategy<Value = Object> {
    prop::collection::vec((any_function(), any_rows(), any::<[bool; 3]>()), 1..4).prop_map(|functions| {
        let mut object = x86_object();
        let int = object.add_type(Type::base("int", Encoding::Signed, 4)).unwrap();
        let array = object.add_type(Type::array(int, 2)).unwrap();
        let local = object.define(Definition::zeroed_thread_local("local", 8).ty(array)).unwrap();
        let mut previous = object.add_tls_accessor("local_address", local, Default::default()).unwrap();
        for (index, (Function { mut code, frame, .. }, rows, [comdat, constructor, stored])) in
            functions.into_iter().enumerate()
        {
            let field = code.len() as u32 + 1;
            code.push(0xe8);
            code.resize(code.len() + 4 + rows[rows.len() - 1].offset as usize, 0);
            let variable = Variable::local("x", int)
                .during(0..2, Location::Register(Register::RBX))
                .during(2..4, Location::Cfa(-24));
            let scope = Scope::inlined("g", (FILES[1], 1), (FILES[0], 2, 3), [0..2, 3..5]).variable(variable);
            let definition = Definition::function(format!("f{index}"), code).frame(frame).scope(scope).export();
            let definition = with_lines(definition.relocation(field, Reloc::Call, previous, 0), &rows);
            previous = object.define(if comdat { definition.comdat() } else { definition }).unwrap();
            if constructor {
                object.add_constructor(previous, Some(index as u16)).unwrap();
            }
            if stored {
                let pointer =
                    Definition::read_only(format!("p{index}"), [0; 8]).relocation(0, Reloc::Abs64, previous, 1);
                object.define(pointer.export()).unwrap();
            }
        }
        object
    })
}

struct Image<'a>(ElfFile64<'a, object::LittleEndian>);

impl<'a> Image<'a> {
    fn link(definitions: impl Iterator<Item = Definition>) -> Vec<u8> {
        let mut object = x86_object();
        definitions.for_each(|definition| _ = object.define(definition.export()).unwrap());
        library(object).run().unwrap().bytes().to_vec()
    }

    fn section(&self, name: &str) -> (u64, EndianSlice<'a, LittleEndian>) {
        let found = self.0.section_by_name(name).map(|section| (section.address(), section.data().unwrap()));
        let (address, bytes) = found.unwrap_or_default();
        (address, EndianSlice::new(bytes, LittleEndian))
    }

    fn address(&self, name: &str) -> u64 {
        self.0.dynamic_symbols().find(|symbol| symbol.name() == Ok(name)).unwrap().address()
    }

    /// The rows of the sequence that starts at an address, and its length.
    fn rows(&self, start: u64) -> (Vec<Row>, u64) {
        let dwarf = gimli::Dwarf::load(|id| Ok::<_, ()>(self.section(id.name()).1)).unwrap();
        let unit = dwarf.unit(dwarf.units().next().unwrap().unwrap()).unwrap();
        let (program, sequences) = unit.line_program.clone().unwrap().sequences().unwrap();
        let sequence = sequences.iter().find(|sequence| sequence.start == start).unwrap();
        let (mut rows, mut found) = (program.resume_from(sequence), Vec::new());
        while let Some((header, row)) = rows.next_row().unwrap().filter(|(_, row)| !row.end_sequence()) {
            let (file, text) =
                (row.file(header).unwrap(), |value| dwarf.attr_string(&unit, value).unwrap().to_string_lossy());
            let directory =
                if file.directory_index() == 0 { "".into() } else { text(file.directory(header).unwrap()) + "/" };
            found.push(Row {
                offset: (row.address() - start) as u32,
                file: (directory + text(file.path_name())).into(),
                line: row.line().map_or(0, |line| line.get() as u32),
                column: if let gimli::ColumnType::Column(column) = row.column() { column.get() as u32 } else { 0 },
                flags: [row.is_stmt(), row.prologue_end(), row.epilogue_begin()],
            });
        }
        (found, sequence.end - start)
    }

    /// The state at an address, found through `.eh_frame_hdr` as an unwinder does.
    fn state(&self, address: u64) -> State {
        let ((header_address, header), (frames_address, frames)) =
            (self.section(".eh_frame_hdr"), self.section(".eh_frame"));
        let bases = gimli::BaseAddresses::default().set_eh_frame_hdr(header_address).set_eh_frame(frames_address);
        let (header, frames) =
            (gimli::EhFrameHdr::from(header).parse(&bases, 8).unwrap(), gimli::EhFrame::from(frames));
        let (table, mut context) = (header.table().unwrap(), gimli::UnwindContext::new());
        let row = table
            .unwind_info_for_address(&frames, &bases, &mut context, address, UnwindSection::cie_from_offset)
            .unwrap();
        let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { panic!("{row:?}") };
        let mut saved: BTreeMap<_, _> = row.registers().map(|(register, rule)| (register.0, rule.clone())).collect();
        assert_eq!(saved.remove(&16), Some(RegisterRule::Offset(-8)));
        let slot = |(column, rule)| {
            if let RegisterRule::Offset(offset) = rule { (column, offset) } else { panic!("{rule:?}") }
        };
        (register.0, offset, saved.into_iter().map(slot).collect())
    }
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn lines_come_back_as_the_same_rows(functions in prop::collection::vec(any_rows(), 1..4)) {
        let size = |rows: &[Row]| rows[rows.len() - 1].offset as usize + 3;
        let define = |(index, rows): (usize, &Vec<Row>)| with_lines(Definition::function(format!("f{index}"), vec![0x90; size(rows)]), rows);
        let bytes = Image::link(functions.iter().enumerate().map(define));
        let image = Image(ElfFile64::parse(&*bytes).unwrap());
        for (index, rows) in functions.iter().enumerate() {
            prop_assert_eq!(image.rows(image.address(&format!("f{index}"))), (rows.clone(), size(rows) as u64));
        }
    }

    #[test]
    fn frames_are_true_at_each_instruction_with_epilogues_stated_or_not(functions in prop::collection::vec(any_function(), 1..4)) {
        let define = |(index, f): (usize, &Function)| Definition::function(format!("f{index}"), f.code.clone()).frame(f.frame.clone());
        let bytes = Image::link(functions.iter().enumerate().map(define));
        let image = Image(ElfFile64::parse(&*bytes).unwrap());
        for (index, function) in functions.iter().enumerate() {
            for (offset, state) in &function.states {
                prop_assert_eq!(&image.state(image.address(&format!("f{index}")) + *offset as u64), state, "at {}", offset);
            }
        }
    }

    #[test]
    fn json_links_to_the_same_bytes_at_any_thread_count(object in any_object()) {
        let link = Link::shared("test").target(Machine::X86_64.target()).bytes("test.json", object.to_json().unwrap());
        let alone = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| link.run()).unwrap();
        prop_assert!(library(object).run().unwrap().bytes() == alone.bytes());
    }
}

#[test]
fn a_return_address_is_signed_from_paciasp_to_each_autiasp() {
    let (paciasp, stp, ldp, autiasp, ret) = (0xd503_233f, 0xa9bf_7bfd, 0xa8c1_7bfd, 0xd503_23bf, 0xd65f_03c0);
    let code = words(&[paciasp, stp, ldp, autiasp, ret, ldp, autiasp, ret]);
    let found = Frame::new().sign_return(4).save(8, [Register::X29, Register::X30], -16, 16);
    let stated = [8, 20].into_iter().fold(found.clone(), |frame, at| {
        frame.epilogue(at..at + 12).restore(at + 4, [Register::X29, Register::X30], 16).authenticate_return(at + 8)
    });
    for frame in [found, stated] {
        let mut object = Object::new(Machine::AARCH64.target());
        object.define(Definition::function("f", &*code).frame(frame)).unwrap();
        let linked = Link::named("f", Kind::Object).object(object).run().unwrap();
        let mut frames = gimli::EhFrame::from(Image(ElfFile64::parse(linked.bytes()).unwrap()).section(".eh_frame").1);
        frames.set_vendor(gimli::Vendor::AArch64);
        let (bases, mut context) = (gimli::BaseAddresses::default().set_eh_frame(0), gimli::UnwindContext::new());
        let mut entries = frames.entries(&bases);
        let Some(gimli::CieOrFde::Fde(entry)) = entries.next().and_then(|_| entries.next()).unwrap() else { panic!() };
        let entry = entry.parse(UnwindSection::cie_from_offset).unwrap();
        let is_signed = |index: u64| {
            let row = entry.unwind_info_for_address(&frames, &bases, &mut context, entry.initial_address() + 4 * index);
            row.unwrap().register(gimli::AArch64::RA_SIGN_STATE) == Some(RegisterRule::Constant(1))
        };
        assert_eq!((0..8).map(is_signed).collect::<Vec<_>>(), [false, true, true, true, false, true, true, false]);
    }
}

#[test]
fn a_riscv_object_states_the_abi_that_the_link_names() {
    use object::elf::{EF_RISCV_FLOAT_ABI_DOUBLE as DOUBLE, EF_RISCV_FLOAT_ABI_SINGLE as SINGLE, EF_RISCV_RVC};
    for (target, abi, flags) in [
        ("linux-riscv64", None, DOUBLE | EF_RISCV_RVC),
        ("linux-riscv64", Some("lp64f"), SINGLE | EF_RISCV_RVC),
        ("freestanding-riscv64", Some("lp64d"), DOUBLE),
    ] {
        let link = Link::named("f", Kind::Object).object(Object::new(target.parse().unwrap()));
        let linked = link.configure(|settings| settings.abi = abi.map(Into::into)).run().unwrap();
        let image = Image(ElfFile64::parse(linked.bytes()).unwrap());
        assert_eq!(image.0.elf_header().e_flags.get(object::LittleEndian), flags, "{target} {abi:?}");
    }
}

#[test]
fn a_library_named_like_a_keyword_comes_back_from_json() {
    let mut object = x86_object();
    let import = object.import(Library::Named("math".into()), "f", SymbolKind::Function).unwrap();
    object.define(Definition::data("p", [0; 8]).relocation(0, Reloc::Abs64, import, 0).export()).unwrap();
    let again = Object::from_json(object.to_json().unwrap().as_bytes()).unwrap();
    assert!(
        library(again).target(Machine::X86_64.target()).run().unwrap().bytes()
            == library(object).run().unwrap().bytes()
    );
}

#[test]
fn more_functions_than_a_header_can_count_each_keep_their_records() {
    let define = |line: u32| Definition::function(format!("f{line}"), [0x53, 0x5b, 0xc3]).lines(FILES[0], [(0, line)]);
    let bytes = Image::link((1..=66_000).map(|line| define(line).frame(Frame::new().push(1, Register::RBX))));
    let image = Image(ElfFile64::parse(&*bytes).unwrap());
    for line in [1, 65_280, 66_000] {
        let address = image.address(&format!("f{line}"));
        assert_eq!(
            (image.rows(address).0[0].line, image.state(address + 1).1, image.state(address + 2).1),
            (line, 16, 8)
        );
    }
}
