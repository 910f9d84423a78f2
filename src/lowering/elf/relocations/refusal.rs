//! Why a relocation cannot be applied, and the way out.

use crate::lowering::elf::program::Program;
use crate::lowering::elf::read::{LE, Rela};
use crate::lowering::elf::report;
use crate::lowering::link::ids::PieceId;
use crate::lowering::link::inputs::Origin;
use crate::lowering::link::report::damaged;
use crate::model::error::Error;
use crate::model::field::Misfit;
use crate::model::names::text;
use crate::tls::policy::Model;

#[derive(Clone, Copy, Debug)]
pub enum Refusal {
    UnknownType,
    NoSuchSymbol,
    Misfit(Misfit),
    /// Its symbol lies in a section that was left out.
    Dropped,
    NotPositionIndependent,
    /// It fixes the distance to a symbol that the loader may bind elsewhere.
    Preemptible,
    /// It fixes the distance to a symbol that does not move with the image.
    Absolute,
    Protected,
    NoCopies,
    /// It needs a copy of a variable whose library the link has no file for.
    UnknownSize,
    /// It needs a table, and lies in a section that is not loaded.
    NotLoaded,
    ThreadLocal,
    NotThreadLocal,
    LocalExec,
    Model(Model),
    UnknownSequence,
    /// No relocation lies at its label.
    Unpaired,
    /// It wants a slot that holds the symbol's address plus an addend.
    SlotAddend,
    NoRoomToAlign,
}

impl From<Misfit> for Refusal {
    fn from(misfit: Misfit) -> Self {
        Self::Misfit(misfit)
    }
}

impl Refusal {
    #[cold]
    pub fn explain(self, program: &Program<'_>, piece: PieceId, relocation: &Rela) -> Error {
        let (object, offset) = (program.object(piece), relocation.r_offset.get(LE));
        let number = relocation.r_type(LE, false);
        let kind = (program.machine.name)(number).map_or_else(|| format!("type {}", number.0), str::to_owned);
        let symbol = program.plan.wording.symbol(object.symbol_name(relocation.r_sym(LE, false) as usize));
        let damage = |problem: &str| {
            let section = text(program.piece(piece).name);
            damaged(object.file, format!("the relocation at {section}+{offset:#x} {problem}"))
        };
        let (output, flag) = match program.shape.shared {
            true => ("a shared library", "-fPIC"),
            false => ("a position-independent executable", "-fPIE"),
        };
        let recompile = match object.file.origin {
            Origin::Neutral => "load its address with got_load, or keep it in a data section".to_owned(),
            _ => format!("recompile with {flag}"),
        };
        let problem = match self {
            Self::UnknownType => return damage(&format!("is of {kind}, which no object can use")),
            Self::NoSuchSymbol => return damage("names a symbol that is not there"),
            Self::Misfit(Misfit::Outside) => return damage("lies outside its section"),
            Self::Unpaired => return damage(&format!("is {kind}, and no high part lies at its label")),
            Self::NoRoomToAlign => return damage("has too few nops to align the code after it"),
            Self::NotLoaded => return damage(&format!("is {kind}, which only a loaded section can use")),
            Self::Model(model) => {
                return Error::Relocation {
                    site: report::site(program, piece, offset),
                    message: model.refusal(&symbol),
                };
            }
            Self::Misfit(Misfit::Range { value, min, max }) => format!(
                "is out of range: {value} is not from {min} to {max}; recompile with a larger code model, such as \
                 {}, or place the sections closer",
                program.machine.wider_models
            ),
            Self::Misfit(Misfit::Unaligned { value, multiple }) => format!(
                "needs a multiple of {multiple}, and gets {value:#x}; align the symbol as its declaration promises"
            ),
            Self::Dropped => "leads into a discarded section, such as a group that another object also has; \
                              rebuild both objects with one compiler and the same options"
                .into(),
            Self::NotPositionIndependent => format!("is not position-independent, as {output} has to be; {recompile}"),
            Self::Preemptible => {
                format!("cannot be used in {output}, where another image may define the symbol; {recompile}")
            }
            Self::Absolute => format!("measures the distance to a fixed address, which {output} cannot; {recompile}"),
            Self::Protected => {
                "needs the symbol in the executable, and its library has protected it; recompile with -fPIC".into()
            }
            Self::NoCopies => "needs a copy relocation, which -z nocopyreloc forbids; recompile with -fPIC".into(),
            Self::UnknownSize => {
                format!("needs a copy of the variable, and an import has no size; link its library, or {recompile}")
            }
            Self::ThreadLocal => {
                "takes a thread-local (TLS) symbol for an ordinary one; declare it thread-local".into()
            }
            Self::NotThreadLocal => {
                "takes an ordinary symbol for a thread-local (TLS) one; make the declarations agree".into()
            }
            Self::LocalExec => "uses the local-exec model, which reaches only an executable's own thread-locals; \
                                recompile with -fPIC or -ftls-model=initial-exec"
                .into(),
            Self::SlotAddend => "has an addend, which a GOT slot cannot take; add it after the load".into(),
            Self::UnknownSequence => {
                "is not in the code sequence that the psABI gives for it; use that sequence".into()
            }
        };
        let message = format!("relocation {kind} against {symbol} {problem}");
        Error::Relocation { site: report::site(program, piece, offset), message }
    }
}
