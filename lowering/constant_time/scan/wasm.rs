//! wasm's functions, as wasmparser reads them. They hold no data, and only a call leaves one.

use wasmparser::{BinaryReader, FunctionBody, Operator};

use super::{Finding, Function};
use crate::lowering::constant_time::code::{Atom, Label, Place};

/// How the names of the operations on floats start that only move bits.
const MOVES: [&str; 10] =
    ["load", "store", "const", "abs", "neg", "copysign", "reinterpret", "splat", "extract", "replace"];

/// Each atom is a function, from its size on.
pub fn scan<'a>(atoms: &[Atom<'a>], labels: &[Label<'a>]) -> Vec<Function<'a>> {
    let function = |atom: &Atom<'a>| {
        let start = Place { atom: atom.id, offset: 0 };
        let name = labels.binary_search_by_key(&start, |label| label.place).map_or(&b""[..], |at| labels[at].name);
        let mut findings = Vec::new();
        if let Err(error) = search(atom, &mut findings) {
            findings.push((error.offset(), Finding::Undecoded));
        }
        Function { start, name, is_code: true, findings }
    };
    atoms.iter().map(function).collect()
}

fn search<'a>(atom: &Atom<'a>, findings: &mut Vec<(u64, Finding<'a>)>) -> wasmparser::Result<()> {
    use Operator::{Call, CallIndirect, CallRef, ReturnCall, ReturnCallIndirect, ReturnCallRef};
    let mut reader = BinaryReader::new(atom.bytes, 0);
    reader.read_var_u32()?;
    let mut operators = FunctionBody::new(reader).get_operators_reader()?;
    while !operators.eof() {
        let (operator, at) = operators.read_with_offset()?;
        let finding = match operator {
            Call { .. } | ReturnCall { .. } => {
                let index = atom.references.binary_search_by_key(&(at + 1), |reference| reference.offset);
                Some(index.map_or(Finding::Undecoded, |index| Finding::Transfer(atom.references[index].referent)))
            }
            CallIndirect { .. } | ReturnCallIndirect { .. } | CallRef { .. } | ReturnCallRef { .. } => {
                Some(Finding::Indirect)
            }
            _ => hazard(visitor_name(&operator)).map(Finding::Instruction),
        };
        findings.extend(finding.map(|finding| (at, finding)));
    }
    operators.finish()
}

/// From a name such as `visit_i32_div_s`, the mnemonic `i32.div_s` if that is a hazard.
fn hazard(visitor_name: &str) -> Option<String> {
    let (ty, operation) = visitor_name.strip_prefix("visit_")?.split_once('_')?;
    let is_of = |starts: &[&str]| starts.iter().any(|start| operation.starts_with(start));
    let is_hazard = match ty.as_bytes() {
        [b'f', b'0'..=b'9', ..] => !is_of(&MOVES),
        [b'i', b'0'..=b'9', ..] => is_of(&["div", "rem", "trunc", "relaxed_trunc"]),
        _ => false,
    };
    is_hazard.then(|| format!("{ty}.{operation}"))
}

fn visitor_name(operator: &Operator<'_>) -> &'static str {
    macro_rules! names {
        ($(@$proposal:ident $variant:ident $({ $($field:ident: $type:ty),* })? => $visitor:ident ($($arity:tt)*))*) => {
            match operator {
                $(Operator::$variant { .. } => stringify!($visitor),)*
                _ => "",
            }
        };
    }
    wasmparser::for_each_operator!(names)
}
