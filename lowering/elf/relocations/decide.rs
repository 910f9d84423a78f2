//! What becomes of each relocation in a loaded section.

use object::elf;

use super::needs::Table;
use super::refusal::Refusal;
use crate::lowering::arch::x86_64;
use crate::lowering::elf::machine::{Base, Goal, GotAddend, Operand, Relaxed, Row};
use crate::lowering::elf::read::library::Library;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::sections::InputSection;
use crate::lowering::elf::read::symbol::{Place, Symbol, Traits};
use crate::lowering::elf::read::{LE, Rela};
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::inputs::Origin;
use crate::model::error::Result;
use crate::model::field::{Around, Rewrite};
use crate::model::target::Arch;
use crate::tls::policy::Model;

/// An image up to this size leaves room for the linker's tables within the reach of 32 bits.
const NEAR_IMAGE: u64 = 3 << 29;

#[derive(Clone, Copy)]
pub struct Rules<'r, 'a> {
    pub program: &'r Program<'a>,
    /// Whether the image is compact enough that a relaxed GOT load is sure to reach its symbol.
    is_all_near: bool,
}

pub struct Decision {
    pub id: SymbolId,
    pub symbol: Symbol,
    pub value: Value,
    /// Gives the base and the field. `value` takes the place of its operand.
    pub row: &'static Row,
    pub addend: i64,
    pub rewrite: Option<Rewrite>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Nothing,
    Address,
    /// A relative dynamic relocation: an address to which the loader adds the image's base.
    Relative,
    /// A symbolic dynamic relocation: an address, or a size, that the loader looks up by name.
    Symbolic,
    /// The address of the symbol's entry in a table.
    Entry(Table),
    /// The address of a GOT entry that holds the symbol's value plus the addend.
    OffsetEntry(Table),
    Got,
    Size,
    Tpoff,
    Dtpoff,
}

impl Decision {
    const NOTHING: Self = Self {
        id: SymbolId(0),
        symbol: Symbol::UNDEFINED,
        value: Value::Nothing,
        row: &Row::NOTHING,
        addend: 0,
        rewrite: None,
    };
}

impl<'r, 'a> Rules<'r, 'a> {
    /// `size` is the total size of the loaded input sections.
    pub fn new(program: &'r Program<'a>, size: u64) -> Self {
        Self { program, is_all_near: size < NEAR_IMAGE && program.has_usual_layout() }
    }

    /// Decides some relocations of an atom, in order.
    #[inline(always)]
    pub fn each(
        &self,
        id: AtomId,
        relocations: &'a [Rela],
        mut visit: impl FnMut(&'a Rela, &Decision) -> Result<(), Refusal>,
    ) -> Result<()> {
        let (object, atom) = (self.program.object(id), self.program.atom(id));
        let (mut rest, mut decision) = (relocations, Decision::NOTHING);
        while let Some(relocation) = rest.split_off_first() {
            let refused = |refusal: Refusal| refusal.explain(self.program, id, relocation);
            self.decide(object, atom, relocation, &mut decision).map_err(refused)?;
            visit(relocation, &decision).map_err(refused)?;
            // A rewrite may swallow the call that follows, and that call's relocation with it.
            if let (Some(rewrite), Some(next)) = (&decision.rewrite, rest.first()) {
                let distance = next.r_offset.get(LE).wrapping_sub(relocation.r_offset.get(LE));
                rest = &rest[usize::from(distance != 0 && rewrite.covers(distance as i64))..];
            }
        }
        Ok(())
    }

    /// Writes `decision` in place. Returning it would copy a struct just stored field by field, which stalls the CPU.
    #[inline(always)]
    fn decide(
        &self,
        object: &Object<'a>,
        atom: &InputSection<'a>,
        relocation: &Rela,
        decision: &mut Decision,
    ) -> Result<(), Refusal> {
        let row = (self.program.machine.row)(relocation.r_type(LE, false)).ok_or(Refusal::UnknownType)?;
        let referent = self.program.referent(object, relocation.r_sym(LE, false) as usize);
        let (id, symbol) = referent.ok_or(Refusal::NoSuchSymbol)?;
        let addend = relocation.r_addend.get(LE);
        (decision.id, decision.symbol, decision.row, decision.addend, decision.rewrite) =
            (id, symbol, row, addend, None);
        let is_thread_local = symbol.kind() == elf::STT_TLS;
        decision.value = match row.operand {
            Operand::Nothing => Value::Nothing,
            // Exception tables outside a function's COMDAT group outlive the discarded function, but are never read.
            _ if symbol.place == Place::Dropped && (atom.is_frames || atom.name.starts_with(b".gcc_except_table")) => {
                Value::Nothing
            }
            _ if symbol.place == Place::Dropped => return Err(Refusal::Dropped),
            Operand::Got => Value::Got,
            Operand::Term if symbol.is(Traits::PREEMPTIBLE) && !symbol.is_defined() => {
                self.preemptible(object, atom, row, &symbol)?
            }
            Operand::Term => Value::Address,
            Operand::Paired => return self.paired(object, atom, relocation, decision),
            Operand::Size => self.size(atom, &symbol)?,
            Operand::Tls(model) => self.thread_local(object, atom, relocation, model, decision)?,
            Operand::Dtpoff => self.dtpoff(object, atom, &symbol)?,
            _ if is_thread_local && symbol.place != Place::Undefined => return Err(Refusal::ThreadLocal),
            Operand::Call if symbol.is(Traits::PREEMPTIBLE) && self.is_neutral_call(object, &symbol) => Value::Address,
            Operand::Call if symbol.is(Traits::PREEMPTIBLE) => match (row.field.is_word(4), addend) {
                (true, -4) | (false, 0) => Value::Entry(Table::Plt),
                // A relative table, such as a vtable, counts from its own start, so its entries may have any addend.
                (true, _) if !self.is_x86_64_branch(atom, relocation) => Value::Entry(Table::Plt),
                _ => return Err(Refusal::IntoImport),
            },
            Operand::Address if symbol.is(Traits::PREEMPTIBLE) => self.preemptible(object, atom, row, &symbol)?,
            Operand::Call | Operand::Address => self.address(atom, row, &symbol)?,
            Operand::GotEntry
                if self.may_bypass_got(object, atom, &symbol)
                    && !object.contents.splits_got_load(relocation.r_sym(LE, false))
                    && self.relax(atom, relocation, Goal::Direct, decision) =>
            {
                Value::Address
            }
            Operand::GotEntry => self.got_entry(Table::Got, decision)?,
        };
        if symbol.place == Place::Undefined && decision.value == Value::Address {
            return self.absent(atom, relocation, decision);
        }
        Ok(())
    }

    /// Handles a reference to an undefined symbol. Its address is the absolute 0, to which position-independent code
    /// has no fixed distance.
    #[inline(never)]
    fn absent(&self, atom: &InputSection<'_>, relocation: &Rela, decision: &mut Decision) -> Result<(), Refusal> {
        let is_adrift = self.program.shape.pic && matches!(decision.row.base, Base::Place | Base::Page | Base::Got);
        // The null symbol is not an undefined reference: the addend alone is the address.
        if relocation.r_sym(LE, false) == 0 {
            return if is_adrift { Err(Refusal::Absolute) } else { Ok(()) };
        }
        let is_code = atom.is(elf::SHF_EXECINSTR);
        // In PIC, a branch to 0 lands on the image's ELF header and faults just as well, so branches are allowed.
        let is_branch = (is_code && decision.row.operand == Operand::Call) || self.is_x86_64_branch(atom, relocation);
        // Non-PIC x86-64 code can reach address 0 without a rewrite.
        let may_miss = is_adrift || self.program.machine.arch != Arch::X86_64;
        let is_rewritten = is_code && may_miss && self.relax(atom, relocation, Goal::Absent, decision);
        // A non-weak symbol gets the clearer "undefined symbol" error later.
        if is_adrift && !is_rewritten && !is_branch && decision.symbol.is_weak() {
            return Err(Refusal::Absent);
        }
        Ok(())
    }

    /// Whether this is a call between neutral objects, which skips the PLT even if the function is preemptible. Weak
    /// and COMDAT definitions can still be preempted, and so can mere visible symbols.
    #[inline(always)]
    pub fn is_neutral_call(&self, caller: &Object<'_>, symbol: &Symbol) -> bool {
        let (Origin::Neutral, Place::Atom(home)) = (caller.file.origin, symbol.place) else { return false };
        self.program.object(home).file.origin == Origin::Neutral
            && symbol.is(Traits::DIRECTED)
            && symbol.kind() == elf::STT_FUNC
            && symbol.info.st_bind() == elf::STB_GLOBAL
            && !self.program.atom(home).is(elf::SHF_GROUP)
    }

    /// On x86-64, a branch and a distance in data may have the same relocation type.
    #[inline(never)]
    fn is_x86_64_branch(&self, atom: &InputSection<'_>, relocation: &Rela) -> bool {
        self.program.machine.arch == Arch::X86_64
            && atom.is(elf::SHF_EXECINSTR)
            && Around::new(atom.bytes, relocation.r_offset.get(LE)).is_some_and(x86_64::is_branch)
    }

    #[inline(always)]
    fn got_entry(&self, table: Table, decision: &Decision) -> Result<Value, Refusal> {
        match self.program.machine.got_addend {
            // In data, the addend is part of the distance on every architecture.
            _ if decision.addend == 0 || decision.row.field.is_word(4) => Ok(Value::Entry(table)),
            GotAddend::ToEntry => Ok(Value::Entry(table)),
            GotAddend::InEntry => Ok(Value::OffsetEntry(table)),
            GotAddend::Forbidden => Err(Refusal::GotAddend),
        }
    }

    /// For a `SIZE` relocation. Only the loader knows an import's size for sure, but it cannot be asked about a weak
    /// symbol, which may be absent.
    #[inline(never)]
    fn size(&self, atom: &InputSection<'_>, symbol: &Symbol) -> Result<Value, Refusal> {
        let is_unknown = match symbol.place {
            _ if symbol.is_defined() || !symbol.is(Traits::PREEMPTIBLE) || symbol.is(Traits::MISSING) => {
                return Ok(Value::Size);
            }
            Place::Library { library, .. } => self.program.libraries[library as usize].is_import_stub(),
            _ => !symbol.is_weak(),
        };
        if atom.is(elf::SHF_WRITE) && !symbol.is_weak() {
            Ok(Value::Symbolic)
        } else if is_unknown {
            Err(Refusal::SizeOfImport)
        } else {
            Ok(Value::Size)
        }
    }

    /// A relaxed local-dynamic sequence yields the thread pointer, so a DTPOFF in code becomes a TPOFF. One in data
    /// stays.
    fn dtpoff(&self, object: &Object<'_>, atom: &InputSection<'_>, symbol: &Symbol) -> Result<Value, Refusal> {
        match symbol.place {
            Place::Library { .. } => Err(Refusal::LocalDynamic),
            Place::Undefined if self.program.shape.shared && !symbol.is_weak() && !symbol.is(Traits::MISSING) => {
                Err(Refusal::LocalDynamic)
            }
            _ if !self.is_thread_local(symbol) => Err(Refusal::NotThreadLocal),
            _ if self.relaxes_tls(object, atom) && atom.is(elf::SHF_EXECINSTR) => Ok(Value::Tpoff),
            _ => Ok(Value::Dtpoff),
        }
    }

    fn is_thread_local(&self, symbol: &Symbol) -> bool {
        match symbol.place {
            Place::Atom(home) => self.program.atom(home).is(elf::SHF_TLS),
            place => place == Place::Undefined || symbol.kind() == elf::STT_TLS,
        }
    }

    /// Decides a single relocation, outside the loop over its section.
    #[inline(never)]
    pub fn decide_one(&self, id: AtomId, relocation: &Rela) -> Result<Decision, Refusal> {
        let mut decision = Decision::NOTHING;
        self.decide(self.program.object(id), self.program.atom(id), relocation, &mut decision).map(|()| decision)
    }

    /// Decides a RISC-V low part: it takes the decision of the high part at its label, and is relaxed if that is.
    #[inline(never)]
    fn paired(
        &self,
        object: &Object<'a>,
        atom: &InputSection<'a>,
        low: &Rela,
        decision: &mut Decision,
    ) -> Result<(), Refusal> {
        let Place::Atom(home) = decision.symbol.place else { return Err(Refusal::Unpaired) };
        let (label, addend) = super::label(&decision.symbol, decision.addend);
        let all = self.program.atom(home).relocations;
        let there = all[all.partition_point(|it| it.r_offset.get(LE) < label)..].iter();
        let is_high =
            |it: &&Rela| (self.program.machine.row)(it.r_type(LE, false)).is_some_and(|it| it.base == Base::Place);
        let high =
            there.take_while(|it| it.r_offset.get(LE) == label).find(is_high).filter(|_| home.object == object.id);
        let high = self.decide_one(home, high.ok_or(Refusal::Unpaired)?)?;
        *decision = Decision { row: decision.row, addend: high.addend.wrapping_add(addend), rewrite: None, ..high };
        let goal = match high.value {
            Value::Tpoff => Goal::Tls(Model::LocalExec),
            Value::Entry(Table::GotTpoff) => Goal::Tls(Model::InitialExec),
            _ => Goal::Absent,
        };
        if high.rewrite.is_some() && !self.relax(atom, low, goal, decision) {
            return Err(Refusal::UnknownSequence);
        }
        Ok(())
    }

    /// Whether the field may be filled by a dynamic relocation.
    #[inline(always)]
    fn is_open_to_loader(&self, atom: &InputSection<'_>, row: &Row) -> bool {
        row.base == Base::Zero
            && row.field.is_word(self.program.machine.word)
            && (atom.is(elf::SHF_WRITE) || self.program.plan.elf.text_relocations)
            && !atom.is_frames
    }

    #[inline(always)]
    fn address(&self, atom: &InputSection<'_>, row: &Row, symbol: &Symbol) -> Result<Value, Refusal> {
        match (self.program.shape.pic, row.base, symbol.is_constant()) {
            (true, Base::Zero, false) if self.is_open_to_loader(atom, row) => Ok(Value::Relative),
            (true, Base::Zero, false) => Err(Refusal::NotPositionIndependent),
            (true, Base::Place | Base::Got | Base::Page, true) if symbol.place == Place::Absolute => {
                Err(Refusal::Absolute)
            }
            _ => Ok(Value::Address),
        }
    }

    /// Decides a direct reference to a preemptible symbol. Where no dynamic relocation will do, an executable fixes the
    /// address with a copy relocation for a variable, or a canonical PLT entry for a function.
    fn preemptible(
        &self,
        object: &Object<'_>,
        atom: &InputSection<'_>,
        row: &Row,
        symbol: &Symbol,
    ) -> Result<Value, Refusal> {
        let (shape, is_absolute) = (self.program.shape, row.base == Base::Zero && row.operand != Operand::Term);
        match symbol.place {
            _ if self.is_open_to_loader(atom, row) => Ok(Value::Symbolic),
            Place::Undefined if !shape.shared => Ok(Value::Address),
            // The clearer "undefined symbol" error is reported later.
            Place::Undefined if symbol.is(Traits::MISSING) && !symbol.is_weak() => Ok(Value::Address),
            _ if shape.pic && is_absolute => Err(Refusal::NotPositionIndependent),
            Place::Library { library, index } if !shape.shared => {
                self.fixed_import(object, &self.program.libraries[library as usize], index as usize, symbol)
            }
            _ if symbol.is(Traits::DIRECTED) && symbol.is_function() => Ok(Value::Address),
            _ => Err(Refusal::Preemptible),
        }
    }

    fn fixed_import(
        &self,
        object: &Object<'_>,
        library: &Library<'_>,
        index: usize,
        symbol: &Symbol,
    ) -> Result<Value, Refusal> {
        let sym = &library.syms[index];
        if sym.st_other.visibility() == elf::STV_PROTECTED {
            Err(Refusal::Protected)
        } else if symbol.is_function() {
            Ok(Value::Entry(Table::CanonicalPlt))
        } else if library.is_import_stub() && (symbol.size == 0 || object.file.origin == Origin::Neutral) {
            // A few of the C library's variables have sizes, for compilers. A producer has one rule for all imports.
            Err(Refusal::UnknownSize)
        } else if symbol.size == 0 && symbol.kind() == elf::STT_NOTYPE && library.lies_in_code(sym) {
            Ok(Value::Entry(Table::CanonicalPlt))
        } else if symbol.size == 0 || sym.st_shndx.get(LE) == elf::SHN_ABS {
            Err(Refusal::NothingToCopy)
        } else if self.program.plan.elf.copy_relocations {
            Ok(Value::Entry(Table::Copy))
        } else {
            Err(Refusal::NoCopies)
        }
    }

    #[inline(always)]
    fn may_bypass_got(&self, object: &Object<'_>, atom: &InputSection<'_>, symbol: &Symbol) -> bool {
        // On x86-64, a static PIE runs some code before it has relocated its own GOT, so this is not optional.
        let is_required =
            self.program.shape.pic && !self.program.shape.loaded && self.program.machine.arch == Arch::X86_64;
        let is_wanted = is_required || (object.relaxes(atom) && self.is_all_near);
        is_wanted && !symbol.is(Traits::PREEMPTIBLE) && !symbol.is_constant() && !symbol.is_ifunc()
    }

    #[inline(always)]
    fn relax(&self, atom: &InputSection<'_>, relocation: &Rela, goal: Goal, decision: &mut Decision) -> bool {
        let (kind, code) = (relocation.r_type(LE, false), Around::new(atom.bytes, relocation.r_offset.get(LE)));
        let relaxed = code.and_then(|code| (self.program.machine.relax)(kind, decision.addend, code, goal));
        let Some(Relaxed { rewrite, row, addend }) = relaxed else { return false };
        (decision.rewrite, decision.row, decision.addend) = (Some(rewrite), row, addend);
        true
    }

    /// Whether TLS accesses are relaxed. With no loader they have to be, since nothing serves the dynamic models.
    fn relaxes_tls(&self, object: &Object<'_>, atom: &InputSection<'_>) -> bool {
        !self.program.shape.shared && (object.relaxes(atom) || !self.program.shape.loaded)
    }

    fn thread_local(
        &self,
        object: &Object<'_>,
        atom: &InputSection<'_>,
        relocation: &Rela,
        mut model: Model,
        decision: &mut Decision,
    ) -> Result<Value, Refusal> {
        let (symbol, shared) = (decision.symbol, self.program.shape.shared);
        let is_imported = matches!(symbol.place, Place::Library { .. });
        if !self.is_thread_local(&symbol) && model != Model::LocalDynamic {
            return Err(Refusal::NotThreadLocal);
        } else if model == Model::LocalExec && (shared || is_imported) {
            return Err(Refusal::LocalExec);
        } else if shared && model.is_dynamic() && !self.program.plan.any_tls {
            return Err(Refusal::Model(model));
        }
        let best = model.in_executable(symbol.is(Traits::PREEMPTIBLE));
        if model != Model::LocalExec
            && best != model
            && self.relaxes_tls(object, atom)
            && (object.relaxes(atom) || model.is_dynamic())
        {
            if self.relax(atom, relocation, Goal::Tls(best), decision) {
                model = best;
            } else if matches!(model, Model::LocalDynamic | Model::Descriptor) {
                // Each relocation of these sequences is relaxed on its own, so skipping one would break the sequence.
                return Err(Refusal::UnknownSequence);
            }
        }
        match model {
            _ if decision.row.field.size == 0 => Ok(Value::Nothing),
            Model::GeneralDynamic => self.got_entry(Table::TlsGd, decision),
            Model::LocalDynamic => {
                // One GOT entry serves the whole TLS block, whatever the symbol and addend.
                if self.program.machine.got_addend == GotAddend::InEntry {
                    decision.addend = 0;
                }
                Ok(Value::Entry(Table::TlsLd))
            }
            Model::Descriptor => self.got_entry(Table::TlsDesc, decision),
            Model::InitialExec => self.got_entry(Table::GotTpoff, decision),
            Model::LocalExec => Ok(Value::Tpoff),
        }
    }
}
