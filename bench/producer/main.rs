//! Builds one library, with lines and frames, through downhaul and through object, gimli and a spawned lld.
//!
//! Each way starts from the same machine code and ends with the library on disk. Arguments such as `pe 1000` pick the
//! lines to measure.

mod by_hand;
mod check;
mod memory;

use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs};

use downhaul::{Definition, Frame, Link, Object, Register, Reloc};
use object::BinaryFormat;

use self::check::Contents;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Platform {
    name: &'static str,
    target: &'static str,
    format: BinaryFormat,
    /// For a library that is collected, with its DWARF and its symbols, and nothing more.
    lld: &'static str,
}

const PLATFORMS: [Platform; 3] = [
    Platform {
        name: "elf",
        target: "linux-x86_64",
        format: BinaryFormat::Elf,
        lld: "-flavor gnu -shared --gc-sections --eh-frame-hdr",
    },
    Platform {
        name: "pe",
        target: "windows-x86_64",
        format: BinaryFormat::Coff,
        lld: "-flavor link -dll -noentry -noimplib -nodefaultlib -opt:ref,noicf -debug:dwarf",
    },
    Platform {
        name: "macho",
        target: "darwin-x86_64",
        format: BinaryFormat::MachO,
        lld: "-flavor darwin -dylib -dead_strip -arch x86_64 -platform_version macos 11.0 11.0",
    },
];

/// Numbers of functions, each with its number of rounds.
const SIZES: [(u32, usize); 3] = [(10, 101), (1_000, 41), (100_000, 9)];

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

fn with_downhaul(platform: &Platform, functions: &[Function], output: &Path) -> Result<()> {
    let (mut object, mut previous) = (Object::new(platform.target.parse()?), None);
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
    let lld = by_hand::find_lld()?;
    let words: Vec<_> = env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for platform in &PLATFORMS {
        for (count, rounds) in SIZES {
            if words.iter().all(|word| word == platform.name || *word == count.to_string()) {
                measure(platform, &functions(count), rounds, &lld)?;
            }
        }
    }
    Ok(())
}

fn measure(platform: &Platform, functions: &[Function], rounds: usize, lld: &Path) -> Result<()> {
    let folders = [tempfile::tempdir()?, tempfile::tempdir()?];
    let [ours, theirs] = folders.each_ref().map(|folder| folder.path().join("generated"));
    let peak = memory::peak(|| with_downhaul(platform, functions, &ours))?;
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        times[0].push(timed(folders[0].path(), || with_downhaul(platform, functions, &ours))?);
        times[1].push(timed(folders[1].path(), || by_hand::library(platform, functions, lld, &theirs))?);
    }
    let mut by_hand = Contents::of(&theirs)?;
    if platform.format == BinaryFormat::MachO {
        // lld only names the object that has the DWARF, and is spared the run of dsymutil that would copy it.
        by_hand.lines = Contents::of(&by_hand::object_path(&theirs, 0))?.lines;
    }
    Contents::of(&ours)?.compare(&by_hand, functions.len())?;

    let [ours, theirs] = times.map(median_milliseconds);
    let (name, peak) = (format!("{} {}", platform.name, functions.len()), peak as f64 / f64::from(1 << 20));
    println!(
        "{name:12}  downhaul {ours:7.2} ms {peak:6.1} MiB  object+gimli+lld {theirs:7.2} ms  {:.1}x",
        theirs / ours
    );
    Ok(())
}

/// Some file systems flush a file that replaces another, so each round starts in an empty folder.
fn timed(folder: &Path, build: impl FnOnce() -> Result<()>) -> Result<Duration> {
    fs::read_dir(folder)?.try_for_each(|entry| fs::remove_file(entry?.path()))?;
    let start = Instant::now();
    build().map(|()| start.elapsed())
}

fn median_milliseconds(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}
