//! Split stacks (`-fsplit-stack`), by the convention that gcc shares with gold.
//!
//! Such a function starts by comparing the stack pointer with a limit, and calls `__morestack` if there is no room
//! for its own frame. Ordinary code never checks. So a function that calls any is changed to ask for much more, and to
//! call `__morestack_non_split`, which gives that.

use object::elf;
use object::endian::U16;

use super::program::Program;
use crate::files::Store;
use crate::lowering::arch::x86_64::widen_stack_check;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::symbol::{Place, Symbol};
use crate::lowering::elf::read::{LE, Rela, Sym, keep};
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::parallel::try_map;
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::target::Arch;

const MORE_STACK: &str = "__morestack";
const MUCH_MORE_STACK: &str = "__morestack_non_split";
/// The room that is left for ordinary code.
const RESERVE: i32 = 1 << 20;

/// An input section's new contents.
pub struct Adapted {
    atom: AtomId,
    bytes: Vec<u8>,
    relocations: Vec<Rela>,
    /// The index of `__morestack`, if calls to it were redirected to the symbol that `add_symbol` will append.
    replaced: Option<usize>,
}

/// The adapted sections of each object, and the id of `__morestack_non_split` if it is defined.
#[derive(Default)]
pub struct Changes(Vec<Vec<Adapted>>, Option<SymbolId>);

pub fn plan(program: &Program<'_>) -> Result<Changes> {
    let splitting: Vec<_> = program.objects.iter().filter(|object| object.contents.splits_stack).collect();
    match splitting.first() {
        None => Ok(Changes::default()),
        Some(first) if program.shape.relocatable => refuse_mixture(program, first).map(|()| Changes::default()),
        Some(_) => Ok(Changes(try_map(splitting, |it| adapt_object(program, it))?, program.defined(MUCH_MORE_STACK))),
    }
}

pub fn apply<'a>(store: &'a Store, Changes(all, much_more): Changes, objects: &mut [Object<'a>]) -> Result<()> {
    for adapted in all {
        let Some(object) = adapted.first().map(|it| &mut objects[it.atom.object.index()]) else { continue };
        if let Some(replaced) = adapted.iter().find_map(|it| it.replaced) {
            let problem =
                problem!("its split-stack code calls ordinary code, and so needs {MUCH_MORE_STACK}", "add -lgcc");
            add_symbol(store, object, replaced, much_more.ok_or_else(|| Error::input(object.file, problem))?);
        }
        for Adapted { atom, bytes, relocations, .. } in adapted {
            let atom = &mut object.contents.atoms[atom.index as usize];
            (atom.bytes, atom.relocations) = (store.keep(bytes), keep(store, &relocations));
        }
    }
    Ok(())
}

/// `-r` cannot mix split-stack and ordinary code: `.note.GNU-split-stack` would then apply to all the functions.
fn refuse_mixture(program: &Program<'_>, splitting: &Object<'_>) -> Result<()> {
    let Some(other) = program.objects.iter().find(|it| !it.contents.splits_stack && it.has_code()) else {
        return Ok(());
    };
    let problem = format!("one object cannot hold both its code and the split-stack code of {}", splitting.file);
    Err(Error::input(other.file, problem!("{problem}", "compile both with -fsplit-stack, or keep them apart")))
}

fn is_ordinary_function(program: &Program<'_>, symbol: &Symbol) -> bool {
    match symbol.place {
        Place::Atom(atom) => symbol.is_function() && !program.object(atom).contents.splits_stack,
        Place::Library { .. } => symbol.is_function(),
        _ => false,
    }
}

fn adapt_object(program: &Program<'_>, object: &Object<'_>) -> Result<Vec<Adapted>> {
    let symbols = (0..object.syms.len()).map(|index| (index, object.own_symbol(index)));
    let function = |(index, symbol): (usize, Symbol)| match symbol.place {
        Place::Atom(atom) if symbol.is_function() && symbol.size != 0 => {
            Some((atom, symbol.value, symbol.value.saturating_add(symbol.size), index))
        }
        _ => None,
    };
    let mut functions: Vec<_> = symbols.filter_map(function).filter(|it| it.0.object == object.id).collect();
    functions.sort_unstable();
    functions.dedup_by_key(|&mut (atom, start, ..)| (atom, start));
    let by_atom = functions.chunk_by(|a, b| a.0 == b.0);
    by_atom.filter_map(|functions| adapt_atom(program, object, functions).transpose()).collect()
}

/// A function's input section, its start and end there, and the index of its symbol.
type Function = (AtomId, u64, u64, usize);

/// `functions` are those of one input section, in order.
fn adapt_atom(program: &Program<'_>, object: &Object<'_>, functions: &[Function]) -> Result<Option<Adapted>> {
    let (id, index) = (functions[0].0, |relocation: &Rela| relocation.r_sym(LE, false) as usize);
    let atom = program.atom(id);
    let holder = |relocation: &Rela| {
        let offset = relocation.r_offset.get(LE);
        functions.partition_point(|it| it.1 <= offset).checked_sub(1).filter(|&at| offset < functions[at].2)
    };
    let leads_out = |it: &&Rela| {
        program.referent(object, index(it)).is_some_and(|(_, symbol)| is_ordinary_function(program, &symbol))
    };
    let mut callers: Vec<_> = atom.relocations.iter().filter(leads_out).filter_map(holder).collect();
    callers.sort_unstable();
    callers.dedup();
    if callers.is_empty() {
        return Ok(None);
    } else if program.machine.arch != Arch::X86_64 {
        let problem = "split-stack code that calls ordinary code is supported only on x86_64";
        return Err(Error::unsupported(Problem::new(problem, "compile without -fsplit-stack").at(object.file)));
    }

    let (mut bytes, mut widened) = (atom.bytes.to_vec(), Vec::new());
    for caller in callers {
        let (_, start, _, symbol) = functions[caller];
        if bytes.get_mut(start as usize..).and_then(|code| widen_stack_check(code, RESERVE)).is_some() {
            widened.push(caller);
        } else if !object.contents.has_unsplit_functions {
            let name = program.plan.wording.symbol(object.symbol_name(symbol));
            let problem = format!("{name} calls ordinary code, and does not start with a split-stack check");
            let way_out = "give it one, or add .note.GNU-no-split-stack";
            return Err(Error::input(object.file, Problem::new(problem, way_out)));
        }
    }
    let (mut relocations, mut replaced) = (atom.relocations.to_vec(), None);
    let more_stack = program.names.find(MORE_STACK.as_bytes());
    for relocation in &mut relocations {
        if more_stack.is_some_and(|id| object.symbol_id(index(relocation)) == Some(id))
            && holder(relocation).is_some_and(|at| widened.binary_search(&at).is_ok())
        {
            replaced = Some(index(relocation));
            relocation.r_info = Rela::r_info(LE, false, object.syms.len() as u32, relocation.r_type(LE, false));
        }
    }
    Ok(Some(Adapted { atom: id, bytes, relocations, replaced }))
}

/// Appends an undefined symbol that resolves to `id`. Its other fields are copied from the symbol at index `model`.
fn add_symbol<'a>(store: &'a Store, object: &mut Object<'a>, model: usize, id: SymbolId) {
    let mention = object.syms.len() - object.first_global;
    object.ids.insert(mention, id);
    let signatures = object.groups.iter_mut().filter_map(|group| group.signature.as_mut());
    signatures.filter(|signature| **signature as usize >= mention).for_each(|signature| *signature += 1);
    let reference = Sym { st_shndx: U16::new(LE, elf::SHN_UNDEF), ..object.syms[model] };
    object.syms = keep(store, &[object.syms, &[reference]].concat());
}
