//! Why a relocation cannot be applied, and the way out.

use object::elf;

use crate::lowering::elf::machine::Operand;
use crate::lowering::elf::read::sections::is_debug;
use crate::lowering::elf::read::{LE, Rela};
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::elf::symbols::sites;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::inputs::Origin;
use crate::lowering::link::report::damaged;
use crate::model::error::{Error, Problem, problem};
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
    /// It fixes the distance to an undefined weak symbol, in a position-independent image.
    Absent,
    /// It branches past the start of a function that it reaches through the PLT.
    IntoImport,
    Protected,
    /// It needs a copy of a library's symbol that has no size, or is only a number.
    NothingToCopy,
    SizeOfImport,
    NoCopies,
    /// It needs a copy of a variable whose library the link has no file for.
    UnknownSize,
    /// It needs a GOT entry or the like, but lies in a section that is not loaded.
    NotLoaded,
    ThreadLocal,
    NotThreadLocal,
    LocalExec,
    LocalDynamic,
    Model(Model),
    UnknownSequence,
    /// It is a RISC-V low part, and no high part lies at its label.
    Unpaired,
    /// It wants a GOT entry that holds the symbol's address plus an addend.
    GotAddend,
    NoRoomToAlign,
}

impl From<Misfit> for Refusal {
    fn from(misfit: Misfit) -> Self {
        Self::Misfit(misfit)
    }
}

impl Refusal {
    #[cold]
    pub fn explain(self, program: &Program<'_>, atom: AtomId, relocation: &Rela) -> Error {
        let (object, offset) = (program.object(atom), relocation.r_offset.get(LE));
        let number = relocation.r_type(LE, false);
        let kind = (program.machine.name)(number).map_or_else(|| format!("type {}", number.0), str::to_owned);
        let symbol = program.plan.wording.symbol(object.symbol_name(relocation.r_sym(LE, false) as usize));
        let damage = |problem: &str| {
            let section = text(program.atom(atom).name);
            damaged(object.file, format!("the relocation at {section}+{offset:#x} {problem}"))
        };
        let (output, flag) = match program.shape.shared {
            true => ("a shared library", "-fPIC"),
            false => ("a position-independent executable", "-fPIE"),
        };
        let recompile = match object.file.origin {
            Origin::Neutral => "load its address with got_load, or keep it in a data section".to_owned(),
            // gcc asks for copies under `-fPIE` too.
            _ if matches!(self, Self::UnknownSize) => "recompile with -fPIC".to_owned(),
            _ => format!("recompile with {flag}"),
        };
        let problem = match self {
            Self::UnknownType => {
                let Some(feature) = (program.machine.unsupported)(number) else {
                    return damage(&format!("is of {kind}, which no object can use"));
                };
                let problem = format!("relocation {kind} belongs to {feature}, which is not supported");
                return Error::unsupported(Problem::new(problem, "compile without that").at(object.file));
            }
            Self::NoSuchSymbol => return damage("names a symbol that is not there"),
            Self::Misfit(Misfit::Outside) => return damage("lies outside its section"),
            Self::Unpaired => return damage(&format!("is {kind}, and no high part lies at its label")),
            Self::NoRoomToAlign => return damage("has too few nops to align the code after it"),
            Self::NotLoaded => return damage(&format!("is {kind}, which only a loaded section can use")),
            Self::Model(model) => {
                return Error::relocation(sites::site(program, atom, offset), model.refusal(&symbol));
            }
            Self::Misfit(Misfit::Range { value, min, max }) => Problem::new(
                format!("is out of range: {value} is not from {min} to {max}"),
                widen(program, atom, relocation),
            ),
            Self::Misfit(Misfit::Unaligned { value, multiple }) => problem!(
                "needs a multiple of {multiple}, and gets {value:#x}",
                "align the symbol as its declaration promises"
            ),
            Self::Dropped => problem!(
                "leads into a discarded section, such as a group that another object also has",
                "rebuild both objects with one compiler and the same options"
            ),
            Self::NotPositionIndependent => {
                problem!("is not position-independent, as {output} has to be", "{recompile}")
            }
            Self::Preemptible => {
                problem!("cannot be used in {output}, where another image may define the symbol", "{recompile}")
            }
            Self::Absolute => {
                problem!("measures the distance to a fixed address, which {output} cannot", "{recompile}")
            }
            Self::Absent => problem!(
                "measures the distance to a weak symbol that nothing defines, which {output} cannot",
                "define it, or {recompile}"
            ),
            Self::IntoImport => problem!(
                "leads past the start of a function that another image may define",
                "give that place a symbol of its own, or make the function hidden"
            ),
            Self::NothingToCopy => problem!(
                "needs a copy of the variable, and its library gives it no size or no storage",
                "state its .size there, or recompile with -fPIC"
            ),
            Self::SizeOfImport => problem!(
                "needs a size that only the loader knows",
                "link its library, or keep the size in writable data"
            ),
            Self::LocalDynamic => problem!(
                "uses the local-dynamic model, which reaches only the image's own thread-locals",
                "recompile with -ftls-model=initial-exec or -ftls-model=global-dynamic"
            ),
            Self::Protected => {
                problem!("needs the symbol in the executable, and its library has protected it", "recompile with -fPIC")
            }
            Self::NoCopies => problem!("needs a copy relocation, which -z nocopyreloc forbids", "recompile with -fPIC"),
            Self::UnknownSize => {
                problem!("needs a copy of the variable, and an import has no size", "link its library, or {recompile}")
            }
            Self::ThreadLocal => {
                problem!("takes a thread-local (TLS) symbol for an ordinary one", "declare it thread-local")
            }
            Self::NotThreadLocal => {
                problem!("takes an ordinary symbol for a thread-local (TLS) one", "make the declarations agree")
            }
            Self::LocalExec => problem!(
                "uses the local-exec model, which reaches only an executable's own thread-locals",
                "recompile with -fPIC or -ftls-model=initial-exec"
            ),
            Self::GotAddend => problem!("has an addend, which a GOT entry cannot take", "add it after the load"),
            Self::UnknownSequence => {
                problem!("is not in the code sequence that the psABI gives for it", "use that sequence")
            }
        };
        let problem = problem.after(format!("relocation {kind} against {symbol} "));
        Error::relocation(sites::site(program, atom, offset), problem)
    }
}

/// The advice for a relocation that is out of range.
fn widen(program: &Program<'_>, id: AtomId, relocation: &Rela) -> String {
    let (atom, row) = (program.atom(id), (program.machine.row)(relocation.r_type(LE, false)));
    if row.is_some_and(|row| row.operand == Operand::Term) {
        "give the difference a wider field, or place its two symbols closer".into()
    } else if atom.is(elf::SHF_ALLOC) {
        let models = program.machine.wider_models;
        format!("recompile with a larger code model, such as {models}, or place the sections closer")
    } else if is_debug(atom.name) {
        "32-bit DWARF cannot pass 4 GiB, so recompile with -gdwarf64, -gsplit-dwarf or -fdebug-types-section".into()
    } else {
        "give it a wider field".into()
    }
}
