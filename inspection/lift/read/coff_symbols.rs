//! COFF's symbols and COMDATs. Each row of the table keeps its index.

use foldhash::HashMap;
use object::pe;

use super::shared::{only_lto, symbol_name};
use crate::inspection::lift::faults::{damaged, refused};
use crate::inspection::lift::input::{Form, Group, Home, Input, Symbol};
use crate::lowering::pe::read::number;
use crate::lowering::pe::read::table::{Row, Table};
use crate::model::error::Result;
use crate::model::field::Around;
use crate::model::limits::MAX_NESTING;
use crate::model::object::reloc::Reloc;
use crate::model::object::section::Selection;
use crate::model::object::symbol::{Binding, SectionKind, SymbolKind};
use crate::model::target::Arch;

pub fn read<'a>(input: &mut Input<'a>, table: Table<'a>) -> Result<()> {
    input.symbols = vec![Symbol::label("", Home::Nowhere); table.len()];
    for row in table.rows() {
        input.symbols[row.index] = symbol(input, &table, &row)?;
    }
    for row in table.rows().filter(|row| row.class == pe::IMAGE_SYM_CLASS_WEAK_EXTERNAL) {
        let default =
            number::<4>(row.aux, 0).map(|index| index as usize).filter(|&it| it < table.len() && it != row.index);
        let default = default.ok_or_else(|| damaged("a weak external has no default"))?;
        let Symbol { home, kind, .. } = input.symbols[default];
        let weak = &mut input.symbols[row.index];
        weak.kind = weak.kind.or(kind);
        weak.home = match home {
            Home::Absolute(0) => Home::Undefined,
            Home::Undefined | Home::Alias(_) => Home::Alias(default),
            home => home,
        };
    }
    comdats(input, table)
}

fn symbol<'a>(input: &mut Input<'a>, table: &Table<'a>, row: &Row<'a>) -> Result<Symbol<'a>> {
    let name = table.name(row).ok_or_else(|| damaged("a symbol's name is out of place"))?;
    let binding = match row.class {
        // A weak external's default is global only because COFF demands that.
        pe::IMAGE_SYM_CLASS_EXTERNAL if name.starts_with(b".weak.") && row.section != 0 => Binding::Local,
        pe::IMAGE_SYM_CLASS_EXTERNAL => Binding::Global,
        pe::IMAGE_SYM_CLASS_WEAK_EXTERNAL => Binding::Weak,
        _ => Binding::Local,
    };
    let (name, value) = (symbol_name(name, binding)?, u64::from(row.value));
    let is_common = binding == Binding::Global && row.section == 0 && value != 0;
    let home = match row.section {
        _ if name == "__gnu_lto_slim" => return Err(only_lto()),
        _ if is_common => input.add_common(SectionKind::Zeroed, value, value.next_power_of_two().min(32)),
        -1 => Home::Absolute(value),
        0 if binding != Binding::Local => Home::Undefined,
        ..=0 => Home::Nowhere,
        number if number as usize <= table.headers.len() => Home::At { section: number as usize - 1, offset: value },
        _ => return Err(damaged(format_args!("the symbol {name} is in no section"))),
    };
    let symbol = Symbol::new(name, home, binding);
    // GNU as names a section's start in several ways, and not always with an auxiliary row.
    let is_section = || symbol.section().is_some_and(|home| input.sections[home].name == symbol.name);
    if binding == Binding::Local && !row.is_function() && (row.is_section() || is_section()) {
        return Ok(Symbol::label("", home));
    }
    let is_default = row.class == pe::IMAGE_SYM_CLASS_EXTERNAL && symbol.section().is_some();
    let is_plain =
        row.class == pe::IMAGE_SYM_CLASS_STATIC && symbol.section().is_some() && !symbol.name.starts_with(['$', '.']);
    let is_label = binding == Binding::Local && !is_plain && !is_default;
    Ok(Symbol { kind: row.is_function().then_some(SymbolKind::Function), is_common, is_label, ..symbol })
}

fn comdats<'a>(input: &mut Input<'a>, table: Table<'a>) -> Result<()> {
    let Input { sections, symbols, groups, .. } = input;
    // By section: the selection, and the number of the section that it is associated with.
    let mut stated = vec![None; table.headers.len()];
    for row in table.rows() {
        let symbol = &symbols[row.index];
        let Some(index) = symbol.section().filter(|&index| index < stated.len() && row.section > 0) else { continue };
        let is_comdat =
            table.headers[index].characteristics.get(object::LittleEndian).contains(pe::IMAGE_SCN_LNK_COMDAT);
        if is_comdat && row.is_section() && stated[index].is_none() {
            stated[index] = table.comdat(&row);
        } else if let Some(selection) = stated[index].and_then(|(selection, _)| selected_by(selection))
            && symbol.binding == Binding::Global
            && sections[index].group.is_none()
        {
            sections[index].group = Some(groups.len());
            groups.push(Group { signature: symbol.name.clone(), selection });
        }
    }
    // GNU as writes no associative sections: a function's companions share the end of its section's name.
    let suffix = |name: &'a str| Some(name.split_once('$')?.1);
    let by_suffix: HashMap<_, _> = sections.iter().filter_map(|it| Some((suffix(it.name)?, it.group?))).collect();
    for index in 0..stated.len() {
        if sections[index].group.is_none() && matches!(stated[index], Some((pe::IMAGE_COMDAT_SELECT_ANY, _))) {
            sections[index].group = suffix(sections[index].name).and_then(|suffix| by_suffix.get(suffix).copied());
        }
    }
    let parent = |&index: &usize| match stated.get(index) {
        Some(&Some((pe::IMAGE_COMDAT_SELECT_ASSOCIATIVE, number))) => Some((number as usize).wrapping_sub(1)),
        _ => None,
    };
    for index in 0..stated.len() {
        let root = std::iter::successors(Some(index), parent).take(MAX_NESTING).last();
        let root = root.filter(|root| *root < stated.len() && parent(root).is_none());
        sections[index].group =
            sections[root.ok_or_else(|| damaged("an associative section goes with no section"))?].group;
    }
    Ok(())
}

/// `None` for a section of which the link keeps every copy, or keeps one with another section.
fn selected_by(selection: pe::ComdatSelection) -> Option<Selection> {
    match selection {
        pe::IMAGE_COMDAT_SELECT_NODUPLICATES | pe::IMAGE_COMDAT_SELECT_ASSOCIATIVE => None,
        pe::IMAGE_COMDAT_SELECT_SAME_SIZE => Some(Selection::SameSize),
        pe::IMAGE_COMDAT_SELECT_EXACT_MATCH => Some(Selection::ExactMatch),
        pe::IMAGE_COMDAT_SELECT_LARGEST => Some(Selection::Largest),
        _ => Some(Selection::Any),
    }
}

/// `__imp_NAME` is COFF's GOT entry for `NAME`. It becomes that, if every use of it has a kind for the GOT.
pub fn reach_imports_through_got(input: &mut Input<'_>) -> Result<()> {
    let is_import =
        |it: &Symbol<'_>| it.home == Home::Undefined && it.binding == Binding::Global && it.name.starts_with(PREFIX);
    let mut is_entry: Vec<_> = input.symbols.iter().map(is_import).collect();
    for section in &input.sections {
        for each in &section.relocations {
            is_entry[each.symbol] = is_entry[each.symbol]
                && each.addend == 0
                && got_kind(input.arch, each.form, &section.bytes, each.offset).is_some();
        }
    }
    for section in &mut input.sections {
        for each in section.relocations.iter_mut().filter(|each| is_entry[each.symbol]) {
            each.form = got_kind(input.arch, each.form, &section.bytes, each.offset).map_or(each.form, Form::Plain);
        }
    }
    let moves = input.moves();
    for (symbol, is_entry) in input.symbols.iter_mut().zip(is_entry) {
        if is_entry {
            (symbol.name, symbol.is_label) = (symbol.name[PREFIX.len()..].to_owned().into(), true);
        } else if moves && is_import(symbol) {
            return Err(refused(format_args!("only Windows has {}, and it is not used as a GOT entry", symbol.name)));
        }
    }
    Ok(())
}

const PREFIX: &str = "__imp_";

fn got_kind(arch: Arch, form: Form, code: &[u8], offset: u32) -> Option<Reloc> {
    let (Form::Plain(kind), code) = (form, Around::new(code, offset.into())?) else { return None };
    let fits = |kind: &Reloc| kind.check_instruction(arch, code).is_ok();
    match kind {
        Reloc::Pc32 => [Reloc::GotLoad, Reloc::GotPc32].into_iter().find(fits),
        Reloc::Page => Some(Reloc::GotPage),
        Reloc::PageOffsetMemory => Some(Reloc::GotOffsetLoad).filter(fits),
        _ => None,
    }
}
