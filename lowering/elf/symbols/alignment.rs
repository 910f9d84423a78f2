//! Gives the definition that is kept the strictest alignment of all its copies.
//!
//! An object that defines a weak or COMDAT variable may rely on the alignment that it gave it, as with a vector load,
//! even once its copy has given way to another. No symbol states an alignment, so a copy's is taken to be the most
//! that its section and its offset there allow.

use object::elf;
use object::read::elf::SectionHeader as _;
use rayon::prelude::*;

use super::program::Program;
use crate::lowering::elf::read::LE;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::sections::{InputSection, Skew};
use crate::lowering::elf::read::symbol::Place;
use crate::lowering::link::ids::{AtomId, ObjectId, SymbolId};
use crate::lowering::link::job::Job;
use crate::lowering::link::names::Names;
use crate::lowering::link::pack::Align;
use crate::model::error::{DiagnosticKind, Problem};
use crate::model::limits::MAX_ALIGNMENT;

/// Compilers align functions up to this for speed alone. Most copies are functions, so skipping those saves time.
const USUAL_FOR_CODE: u64 = 16;

/// A discarded copy that is aligned more strictly than the definition that is kept.
pub struct Need {
    id: SymbolId,
    loser: ObjectId,
    align: Align,
    /// Whether the copy fills its section, so that the section's alignment is certainly the symbol's.
    is_certain: bool,
    /// Where the kept definition lies.
    atom: AtomId,
    offset: u64,
}

pub fn needs(program: &Program<'_>) -> Vec<Need> {
    program.objects.par_iter().flat_map_iter(|object| needs_of(program, object)).collect()
}

pub fn raise(job: &mut Job<'_>, mut needs: Vec<Need>, names: &Names<'_>, objects: &mut [Object<'_>]) {
    needs.sort_by_key(|need| !need.is_certain);
    for need in needs {
        let contents = &mut objects[need.atom.object.index()].contents;
        let atom = &mut contents.atoms[need.atom.index as usize];
        let old = contents.skews.get(&need.atom.index).copied().unwrap_or(Skew { align: atom.align, offset: 0 });
        let new = Skew { align: need.align, offset: need.offset % need.align.bytes() };
        let can_be_met = old.offset.abs_diff(new.offset).is_multiple_of(old.align.min(new.align).bytes())
            && (new.offset == 0 || can_be_skewed(atom));
        if can_be_met && new.align > old.align {
            if new.offset == 0 {
                atom.align = new.align;
            }
            contents.skews.insert(need.atom.index, new);
        } else if !can_be_met && need.is_certain && !atom.is(elf::SHF_EXECINSTR) {
            let (name, bytes) = (job.plan.wording.symbol(names.all()[need.id.index()]), need.align.bytes());
            let [loser, winner] = [need.loser, need.atom.object].map(|it| objects[it.index()].file);
            let problem = format!("{loser} aligns {name} to {bytes} bytes, and the definition that is kept cannot be");
            let way_out = format!("align it alike in {winner}, or compile that with -fdata-sections");
            job.warn(DiagnosticKind::Placement, Problem::new(problem, way_out));
        }
    }
    objects.iter_mut().for_each(|object| object.contents.skews.retain(|_, skew| skew.offset != 0));
}

/// A `Skew` would not last in code, which relaxation and thunks repack, nor in a section that is merged.
fn can_be_skewed(atom: &InputSection<'_>) -> bool {
    !atom.is(elf::SHF_EXECINSTR | elf::SHF_MERGE)
}

fn needs_of<'p>(program: &'p Program<'_>, object: &'p Object<'_>) -> impl Iterator<Item = Need> {
    object.globals_ids().filter_map(move |(index, id)| {
        let (sym, own) = (&object.syms[index], object.own_symbol(index));
        let (bytes, is_certain) = match own.place {
            Place::Common => (own.value, true),
            Place::Atom(_) if sym.st_bind() == elf::STB_GLOBAL => return None,
            Place::Atom(_) | Place::Dropped => {
                let header = object.headers.get(object.section_of(index, sym))?;
                (header.sh_addralign(LE).max(1) | own.value, own.size == header.sh_size(LE))
            }
            _ => return None,
        };
        let align = Align::of(bytes | MAX_ALIGNMENT);
        if bytes == 0 || (own.is_function() && align.bytes() <= USUAL_FOR_CODE) {
            return None;
        }
        let kept = &program.globals[id.index()];
        let Place::Atom(atom) = kept.place else { return None };
        let is_short = Align::of(program.atom(atom).align.bytes() | kept.value) < align;
        is_short.then_some(Need { id, loser: object.id, align, is_certain, atom, offset: kept.value })
    })
}
