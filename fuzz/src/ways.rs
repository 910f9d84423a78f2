//! The things that are done with an input. It lies in the file `input`, and nothing else is written.

use std::{fs, io};

use downhaul::inspect::{Carrier, Dump, Interface, Lift};
use downhaul::{Dialect, Kind, Link, Object, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// In each text, `$M` stands for the machine.
#[derive(Debug)]
pub enum Way {
    /// A link of these files, with these keys of a plan.
    Plan(&'static str, &'static str),
    /// A link with another linker's arguments.
    Args(Dialect, &'static str),
    /// A link of which the input is the plan.
    AsPlan,
    Dump,
    /// Lifts it, and lowers what comes back from its JSON.
    Lift,
    /// Lifts it to this system, on the machine's architecture.
    LiftTo(&'static str),
    Header,
    /// Makes a header, and compares it with itself, with the headers among its sources public.
    Public,
    /// Compares it with a sound library.
    Diff,
    /// Makes a header of this sound library, and compares it with itself, with the input as its debug file.
    DebugFileOf(&'static str),
    Verify,
    /// Verifies it with its digests put right, or no change would reach its link.
    VerifySealed,
}

impl Way {
    pub fn follow(&self, machine: &str, input: &[u8]) -> Result<()> {
        let spell = |text: &str| text.replace("$M", machine);
        match *self {
            Self::Plan(files, keys) => {
                let inputs: Value = spell(files).split(' ').map(|file| json!({ "file": file })).collect();
                let plan = format!(r#"{{"target": "{machine}", "output": "out", "inputs": {inputs}, {keys}}}"#);
                Link::from_plan(plan.as_bytes()).expect("the way's plan is sound").run().map(drop)
            }
            Self::Args(dialect, args) => Link::from_args(dialect, spell(args).split_whitespace())?.run().map(drop),
            Self::AsPlan => Link::from_plan(input)?.run().map(drop),
            Self::Dump => dump(input),
            Self::Lift => lift(machine, input),
            Self::LiftTo(system) => lift_to(system, machine, input),
            Self::Header => header(input),
            Self::Public => public(input),
            Self::Diff => diff(&spell("$M/types"), input),
            Self::DebugFileOf(library) => debug_file_of(&spell(library), input),
            Self::Verify => verify(input),
            Self::VerifySealed => verify(sealed(input).as_deref().unwrap_or(input)),
        }
    }
}

fn dump(input: &[u8]) -> Result<()> {
    let dump = Dump::bytes("input", input);
    assert!(dump.rewrite()? == input, "the file does not come back as it was");
    dump.write_text(io::sink())?;
    let dump = dump.decode(true);
    if input.len().is_multiple_of(2) { dump.write_json(io::sink()) } else { dump.write_text(io::sink()) }
}

fn lift(machine: &str, input: &[u8]) -> Result<()> {
    let json = Lift::bytes("input", input).run()?.object().to_json()?;
    let object = Object::from_json(json).expect("what is lifted can be read");
    Link::named("out", Kind::Object).target(machine.parse()?).object(object).run().map(drop)
}

fn lift_to(system: &str, machine: &str, input: &[u8]) -> Result<()> {
    let (_, arch) = machine.split_once('-').expect("a machine names its architecture");
    Lift::bytes("input", input).to(format!("{system}-{arch}").parse()?).run().map(drop)
}

fn header(input: &[u8]) -> Result<()> {
    let library = Interface::bytes("input", input);
    _ = library.exports()?.to_string();
    library.header().map(|header| _ = header.to_json())
}

fn public(input: &[u8]) -> Result<()> {
    let library = Interface::bytes("input", input).public("*.h");
    library.header()?;
    library.diff(&library).map(|delta| _ = delta.to_string())
}

fn diff(path: &str, input: &[u8]) -> Result<()> {
    let old = Interface::bytes("old", fs::read(path).expect("fuzz/seeds has made the library"));
    let delta = old.diff(&Interface::bytes("input", input))?;
    _ = (delta.to_string(), delta.to_json());
    Ok(())
}

fn debug_file_of(path: &str, input: &[u8]) -> Result<()> {
    let library = Interface::file(path).debug_bytes("input", input);
    library.header()?;
    let library = library.public("*.h");
    library.diff(&library).map(|delta| _ = delta.to_string())
}

fn verify(input: &[u8]) -> Result<()> {
    Carrier::verify_bytes("input", input).map(|carrier| _ = carrier.summary_json())
}

fn sealed(input: &[u8]) -> Option<Vec<u8>> {
    let mut carrier: Value = serde_json::from_slice(input).ok()?;
    for list in ["inputs", "artifacts"] {
        for file in carrier.get_mut(list)?.as_array_mut()? {
            let bytes = hex::decode(file.get("hex")?.as_str()?).ok()?;
            file["size"] = bytes.len().into();
            file["sha256"] = hex::encode(Sha256::digest(bytes)).into();
        }
    }
    carrier.as_object_mut()?.remove("payload_digest");
    let payload = carrier.to_string();
    let length = (payload.len() as u64).to_le_bytes();
    let digest = Sha256::new_with_prefix(b"downhaul.build.payload.v1\0").chain_update(length).chain_update(payload);
    carrier["payload_digest"] = hex::encode(digest.finalize()).into();
    Some(format!("{carrier}\n").into())
}
