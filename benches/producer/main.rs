//! Builds one library, with lines and frames, through downhaul and through object, gimli and a spawned lld.
//!
//! Each way starts from the same machine code and ends with the library on disk.

mod by_hand;
mod memory;

use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};

use downhaul::{Definition, Frame, Link, Object, Register, Reloc};
use object::{Object as _, ObjectSection, ObjectSymbol};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// `push rbp; mov rbp, rsp; call PREVIOUS; add rax, 1; pop rbp; ret`
const CODE: [u8; 15] = [0x55, 0x48, 0x89, 0xe5, 0xe8, 0, 0, 0, 0, 0x48, 0x83, 0xc0, 0x01, 0x5d, 0xc3];
const CALL: u32 = 5;
const FILE: &str = "generated.toy";

/// What a compiler has in hand for a function.
struct Function {
    name: String,
    exported: bool,
    /// Offsets and lines.
    rows: [(u32, u32); 4],
}

/// Each calls the one before, and every tenth is exported, so that all are kept.
fn functions(count: u32) -> Vec<Function> {
    let function = |index: u32| Function {
        name: format!("generated_function_{index}"),
        exported: index % 10 == 9,
        rows: [(0, 1), (4, 2), (9, 3), (13, 4)].map(|(offset, line)| (offset, 5 * index + line)),
    };
    (0..count).map(function).collect()
}

fn with_downhaul(functions: &[Function], output: &Path) -> Result<()> {
    let (mut object, mut previous) = (Object::new("linux-x86_64".parse()?), None);
    for function in functions {
        let frame =
            Frame::new().push(1, Register::RBP).set_frame(4, Register::RBP, 0).epilogue(13..15).pop(14, Register::RBP);
        let mut definition = Definition::function(&function.name, CODE).lines(FILE, function.rows).frame(frame);
        if let Some(previous) = previous {
            definition = definition.relocation(CALL, Reloc::Call, previous, 0);
        }
        previous = Some(object.define(if function.exported { definition.export() } else { definition })?);
    }
    Link::shared("generated").output(output).object(object).write()?;
    Ok(())
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (ours, theirs) = (folder.path().join("ours.so"), folder.path().join("theirs.so"));
    let lld = by_hand::find_lld()?;
    for (count, rounds) in [(10, 101), (1_000, 41), (100_000, 9)] {
        let functions = functions(count);
        let peak = memory::peak(|| with_downhaul(&functions, &ours))?;
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..rounds {
            times[0].push(timed(&ours, || with_downhaul(&functions, &ours))?);
            times[1].push(timed(&theirs, || by_hand::library(&functions, &lld, &theirs))?);
        }
        if summary(&ours)? != summary(&theirs)? {
            return Err(format!("the libraries differ: {:?} and {:?}", summary(&ours)?, summary(&theirs)?).into());
        }
        let [ours, theirs] = times.map(median_milliseconds);
        let peak = peak as f64 / f64::from(1 << 20);
        println!(
            "elf {count:<6}  downhaul {ours:7.2} ms {peak:6.1} MiB  object+gimli+lld {theirs:7.2} ms  {:.1}x",
            theirs / ours
        );
    }
    Ok(())
}

/// Some file systems flush a file that replaces another, so each round starts with none.
fn timed(output: &Path, build: impl FnOnce() -> Result<()>) -> Result<Duration> {
    _ = std::fs::remove_file(output);
    let start = Instant::now();
    build().map(|()| start.elapsed())
}

fn median_milliseconds(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

/// A library's numbers of exports, functions, line sequences and frames.
fn summary(path: &Path) -> Result<[usize; 4]> {
    let bytes = std::fs::read(path)?;
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*bytes)?;
    let section = |name| file.section_by_name(name).ok_or(format!("no {name}")).map(|section| section.data());
    let lines = gimli::DebugLine::new(section(".debug_line")??, gimli::LittleEndian);
    let (_, sequences) = lines.program(gimli::DebugLineOffset(0), 8, None, None)?.sequences()?;
    let frames = section(".eh_frame_hdr")??.get(8..12).ok_or("no table of frames")?;
    let is_generated = |symbol: &object::read::elf::ElfSymbol64<'_, '_, _>| {
        symbol.name().is_ok_and(|name| name.starts_with("generated_"))
    };
    let frames = u32::from_le_bytes(frames.try_into()?) as usize;
    Ok([
        file.dynamic_symbols().filter(is_generated).count(),
        file.symbols().filter(is_generated).count(),
        sequences.len(),
        frames,
    ])
}
