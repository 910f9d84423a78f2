//! What identical code folding and order files ask of ELF. Both run on packed sections, whose strings are merged.

use object::elf;
use object::read::elf::SectionHeader as _;

use super::placement::usual_home;
use super::sections::Sections;
use crate::dwarf::frame::records::FUNCTION_POINTER;
use crate::lowering::elf::machine::Operand;
use crate::lowering::elf::read::eh_frame::Span;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::sections::{Companion, InputSection, SHT_LLVM_ADDRSIG, is_hook_list};
use crate::lowering::elf::read::symbol::{Place, Symbol, Traits};
use crate::lowering::elf::read::{LE, Rela};
use crate::lowering::elf::relocations::decide::Rules;
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::link::icf::folds::Folds;
use crate::lowering::link::icf::{self, Atoms, Candidate, Description};
use crate::lowering::link::ids::{AtomId, ObjectId};
use crate::lowering::link::inputs::Origin;
use crate::lowering::link::job::Job;
use crate::lowering::link::order::{self, Naming, Ranks};
use crate::model::error::Result;
use crate::model::names::text;
use crate::model::target::Arch;

pub fn fold<'a>(job: &mut Job<'_>, program: &Program<'a>, sections: &Sections<'a>) -> Result<Folds> {
    if !job.plan.size.folds() {
        return Ok(Folds::default());
    }
    icf::fold(job, &Folding { program, sections, rules: Rules::new(program, sections.loaded_size()) })
}

pub fn ranks(job: &mut Job<'_>, program: &Program<'_>) -> Result<Ranks> {
    let mut ranks = order::ranks(job, Naming::default(), &program.folds, &program.objects, |object| {
        let own = (0..object.syms.len()).filter(|&index| object.syms[index].st_shndx.get(LE) != elf::SHN_UNDEF);
        let definitions = own.filter_map(move |index| {
            let (id, symbol) = program.referent(object, index)?;
            let name = if index < object.first_global { object.symbol_name(index) } else { program.name(id) };
            Some((name, atom_of(&symbol)?))
        });
        (object.file, definitions)
    })?;
    // The order of these sections' members has a meaning of its own.
    ranks.retain(|&id, _| {
        let atom = program.atom(id);
        let is_list =
            is_hook_list(atom.name) || atom.is(elf::SHF_LINK_ORDER) || matches!(atom.name, b".init" | b".fini");
        atom.is(elf::SHF_ALLOC) && !is_list
    });
    Ok(ranks)
}

fn atom_of(symbol: &Symbol) -> Option<AtomId> {
    if let Place::Atom(atom) = symbol.place { Some(atom) } else { None }
}

struct Folding<'f, 'a> {
    program: &'f Program<'a>,
    sections: &'f Sections<'a>,
    rules: Rules<'f, 'a>,
}

impl Atoms for Folding<'_, '_> {
    fn counts(&self) -> impl Iterator<Item = usize> {
        self.program.atom_counts()
    }

    fn candidate(&self, id: AtomId) -> Option<Candidate> {
        let (object, atom) = (self.program.object(id), self.program.atom(id));
        let is_plain = atom.is(elf::SHF_ALLOC) && !atom.is(elf::SHF_MERGE | elf::SHF_LINK_ORDER | elf::SHF_TLS);
        if !is_plain || atom.bytes.is_empty() || !self.sections.has(id) || object.marks(atom) {
            return None;
        }
        let kind = match usual_home(atom).0 {
            b".data.rel.ro" => Candidate::Constant,
            _ if atom.is(elf::SHF_WRITE) => return None,
            b".text" | b".ltext" | b".gcc_except_table" => Candidate::Code,
            b".rodata" | b".lrodata" | b".srodata" => Candidate::Constant,
            _ => return None,
        };
        // A table such as `__patchable_function_entries` would list the one address twice.
        let is_listed = object.contents.companions(atom).any(|companion| match companion {
            Companion::Atom(index) => {
                object.contents.atoms[index as usize].flags().contains(elf::SHF_ALLOC | elf::SHF_LINK_ORDER)
            }
            Companion::Fde(_) => false,
        });
        (!is_listed && !object.contents.skews.contains_key(&id.index)).then_some(kind)
    }

    fn mark_significant(&self, id: ObjectId, mark: impl Fn(AtomId)) {
        let object = &self.program.objects[id.index()];
        let mark_symbol = |index: usize| {
            self.program.referent(object, index).and_then(|(_, symbol)| atom_of(&symbol)).into_iter().for_each(&mark);
        };
        if is_neutral(object) {
            let loaded = object.atoms().filter(|&(id, it)| it.is(elf::SHF_ALLOC) && self.sections.has(id));
            for (_, atom) in loaded {
                let taking = atom.relocations.iter().filter(|relocation| self.takes_address(atom, relocation));
                taking.for_each(|relocation| mark_symbol(relocation.r_sym(LE, false) as usize));
            }
        } else if let Some(listed) = significant_symbols(object) {
            listed.into_iter().for_each(mark_symbol);
        } else {
            (object.first_global..object.syms.len()).for_each(mark_symbol);
            object.atoms().for_each(|(atom, _)| mark(atom));
        }
    }

    fn exported(&self) -> impl Iterator<Item = AtomId> {
        self.program.exports.list.iter().filter_map(|export| atom_of(&self.program.globals[export.symbol.index()]))
    }

    fn bytes(&self, atom: AtomId) -> &[u8] {
        self.program.atom(atom).bytes
    }

    fn describe(&self, id: AtomId, description: &mut Description<'_>) {
        let (object, atom) = (self.program.object(id), self.program.atom(id));
        let flags = atom.flags().without(elf::SHF_GROUP | elf::SHF_GNU_RETAIN);
        // RISC-V's relaxation, which the object's flags steer, has to move the symbols of twins alike.
        description.add((self.sections.placement(id).section, flags.0, object.flags.0));
        self.relocations(object, atom.relocations, 0, description);
        for companion in object.contents.companions(atom) {
            let Companion::Fde(index) = companion else { continue };
            let fde = &object.contents.fdes[index as usize];
            let Some((start, rest)) = fde.span.relocations.split_first() else { continue };
            let function = object.own_symbol(start.r_sym(LE, false) as usize);
            description.add(function.value.wrapping_add_signed(start.r_addend.get(LE)));
            self.record(object, Span { relocations: rest, ..fde.span }, description);
            self.record(object, object.contents.cies[fde.cie as usize], description);
        }
    }

    fn find(&self, name: &str) -> Option<AtomId> {
        atom_of(&self.program.globals[self.program.defined(name)?.index()])
    }

    fn label(&self, atom: AtomId) -> String {
        format!("{}:({})", self.program.object(atom).file, text(self.program.atom(atom).name))
    }
}

impl<'a> Folding<'_, 'a> {
    /// Describes a CIE or an FDE, less its length, its CIE pointer and the zeros that pad it.
    fn record(&self, object: &Object<'a>, span: Span<'a>, description: &mut Description<'_>) {
        let body = span.bytes(object).get(FUNCTION_POINTER..).unwrap_or_default();
        description.add(&body[..body.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]);
        self.relocations(object, span.relocations, span.start.into(), description);
    }

    fn relocations(&self, object: &Object<'a>, relocations: &[Rela], start: u64, description: &mut Description<'_>) {
        description.add(relocations.len());
        for relocation in relocations {
            description.add((relocation.r_offset.get(LE).wrapping_sub(start), relocation.r_type(LE, false).0));
            self.referent(object, relocation, description);
        }
    }

    fn referent(&self, object: &Object<'a>, relocation: &Rela, description: &mut Description<'_>) {
        let (machine, index) = (self.program.machine, relocation.r_sym(LE, false));
        let (addend, row) = (relocation.r_addend.get(LE), (machine.row)(relocation.r_type(LE, false)));
        let (Some(row), Some((id, symbol))) = (row, self.program.referent(object, index as usize)) else {
            // The scan will refuse this relocation.
            return description.add((b'x', object.id, index));
        };
        let is_preemptible = symbol.is(Traits::PREEMPTIBLE)
            && !(row.operand == Operand::Call && self.rules.is_neutral_call(object, &symbol));
        // Each symbol has a GOT entry of its own. Where two instructions share the work of reaching one, they may lie in
        // different functions, so the entry of a twin will not do.
        let is_half = machine.arch != Arch::X86_64 && matches!(row.operand, Operand::GotEntry | Operand::Tls(_));
        let is_by_name = is_preemptible || is_half || symbol.is_ifunc() || row.operand == Operand::Size;
        let atom = match symbol.place {
            _ if row.operand == Operand::Nothing || index == 0 => return description.add((b'0', addend)),
            Place::Atom(atom) if !is_by_name => atom,
            _ => return description.add((b's', id, addend, is_preemptible, object.contents.splits_got_load(index))),
        };
        let (placement, is_section) = (self.sections.placement(atom), symbol.kind() == elf::STT_SECTION);
        let (value, addend) = match self.sections.merged(placement) {
            Some(merged) => {
                description.add((b'm', placement.section, placement.offset));
                let inner = if is_section { addend } else { 0 };
                (merged.translate(symbol.value.wrapping_add_signed(inner)), addend - inner)
            }
            None => {
                description.refer(atom);
                (symbol.value, addend)
            }
        };
        if matches!(row.operand, Operand::Address | Operand::Call) && !machine.shrinks_code {
            description.add(value.wrapping_add_signed(addend));
        } else {
            description.add((value, addend, is_section));
        }
    }

    /// Whether a neutral object's relocation lets the program see its symbol's address.
    fn takes_address(&self, atom: &InputSection<'_>, relocation: &Rela) -> bool {
        match (self.program.machine.row)(relocation.r_type(LE, false)).map(|row| row.operand) {
            Some(Operand::Nothing | Operand::Paired) => false,
            Some(Operand::Call) => !atom.is(elf::SHF_EXECINSTR),
            _ => true,
        }
    }
}

/// Whether the object holds nothing but neutral objects, whose relocations show each address that is taken. `-r` passes
/// their record on, but a compiler's object that was joined to them brings a `.comment`.
fn is_neutral(object: &Object<'_>) -> bool {
    let is_mixed = || object.contents.atoms.iter().any(|atom| atom.name == b".comment");
    object.file.origin == Origin::Neutral || (object.record.is_some() && !is_mixed())
}

/// What the object's `.llvm_addrsig` lists. A tool that renumbers the symbols without knowing the table, as `objcopy`
/// and GNU's `ld -r` do, clears its link.
fn significant_symbols(object: &Object<'_>) -> Option<Vec<usize>> {
    let index = object.headers.iter().rposition(|header| header.sh_type(LE) == SHT_LLVM_ADDRSIG)?;
    let table = object.table::<u8>(index).ok().filter(|_| object.headers[index].sh_link(LE) != 0)?;
    icf::significant_symbols(table, object.syms.len())
}
