//! Parameters and locals, and where they are.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use gimli::constants as dw;
use indexmap::IndexSet;

use super::Lifter;
use super::expressions::LOCATIONS;
use super::functions::Function;
use super::tree::{Constant, Die, Expression, Lineage, Reading};
use super::types::flattened;
use crate::inspection::lift::faults::Omissions;
use crate::model::object::check::{self, Site};
use crate::model::object::encoding::Encoding;
use crate::model::object::layout::Layout;
use crate::model::object::operation::Operation;
use crate::model::object::scope::{Description, Stay, Variable};
use crate::model::object::storage::{Held, Piece};
use crate::model::object::types::Type;

/// How many zeros may be added to a constant's bytes, to fill its type.
const MAX_PADDING: u64 = 256;

fn variable_entries<'a>(scope: Die<'a>) -> impl Iterator<Item = Die<'a>> {
    let is_variable =
        |die: &Die<'a>| matches!(die.tag(), dw::DW_TAG_formal_parameter | dw::DW_TAG_variable | dw::DW_TAG_constant);
    flattened(scope).filter(is_variable).filter(|die| !die.flag(dw::DW_AT_declaration))
}

fn origin(die: Die<'_>) -> Option<u32> {
    die.reference(dw::DW_AT_abstract_origin).map(|origin| origin.index)
}

fn blocks<'a>(scope: Die<'a>) -> impl Iterator<Item = Die<'a>> {
    scope.children().filter(|child| child.tag() == dw::DW_TAG_lexical_block)
}

impl<'a> Lifter<'a, '_> {
    /// The variables of a scope whose function is declared in `file`. An instance of an abstract scope lists only some,
    /// in any order, and has the rest from there.
    pub(super) fn variables(
        &mut self,
        scope: Die<'a>,
        function: &mut Function,
        file: Option<&str>,
        has_parameters: bool,
    ) -> Reading<Vec<Variable>> {
        let own: Vec<_> = variable_entries(scope).collect();
        let mut entries = Vec::new();
        if let Some(model) = scope.reference(dw::DW_AT_abstract_origin) {
            let mut instances: HashMap<_, _> = own.iter().filter_map(|&die| Some((origin(die)?, die))).collect();
            function.instances.extend(instances.iter().map(|(&model, die)| (model, die.index)));
            // gcc puts an inlined function's locals in a block of their own.
            let below: HashSet<_> = blocks(scope).flat_map(variable_entries).filter_map(origin).collect();
            for die in variable_entries(model) {
                entries.extend(instances.remove(&die.index).or((!below.contains(&die.index)).then_some(die)));
            }
            let is_new = |&die: &Die<'a>| origin(die).is_none_or(|model| instances.contains_key(&model));
            entries.extend(own.into_iter().filter(is_new));
            // These must not hide a variable that has a value.
            let orphans = self.orphans(scope, model)?;
            if !orphans.is_empty() {
                let mut names: HashSet<_> = entries.iter().map(|die| die.lineage().name()).collect();
                entries.extend(orphans.into_iter().filter(|die| names.insert(die.lineage().name())));
            }
        } else {
            function.instances.extend(own.iter().filter_map(|&die| Some((origin(die)?, die.index))));
            entries = own;
        }
        let mut variables = Vec::with_capacity(entries.len());
        for die in entries {
            let Some(mut variable) = self.local(die, function)? else { continue };
            variable.parameter = has_parameters && die.tag() == dw::DW_TAG_formal_parameter;
            variable.artificial |= variable.name.is_empty() && !variable.parameter;
            variable.file.take_if(|own| Some(&**own) == file);
            variable.id = (scope.index..scope.end()).contains(&die.index).then_some(die.index);
            variables.push(variable);
        }
        Ok(variables)
    }

    /// The variables of the abstract blocks that have no code in this instance. gdb takes them for the scope's own.
    fn orphans(&self, scope: Die<'a>, model: Die<'a>) -> Reading<Vec<Die<'a>>> {
        let mut absent: Vec<_> = blocks(model).collect();
        if absent.is_empty() {
            return Ok(absent);
        }
        // clang does not always name a block's origin, but it names those of its variables.
        let (mut present, mut open) = (BTreeSet::new(), vec![scope]);
        while let Some(block) = open.pop() {
            self.tree.spend(block.children().count())?;
            present.extend(variable_entries(block).chain(blocks(block)).filter_map(origin));
            open.extend(blocks(block));
        }
        absent.retain(|block| present.range(block.index..block.end()).next().is_none());
        let mut orphans = Vec::new();
        while let Some(block) = absent.pop() {
            self.tree.spend(1 + block.children().count())?;
            orphans.extend(variable_entries(block));
            absent.extend(blocks(block));
        }
        orphans.sort_by_key(|die| die.index);
        Ok(orphans)
    }

    fn local(&mut self, die: Die<'a>, function: &Function) -> Reading<Option<Variable>> {
        let lineage = die.lineage();
        let Some(mut variable) = self.variable(&lineage)? else { return Ok(None) };
        let located = lineage.with(dw::DW_AT_location);
        let list = located.value(dw::DW_AT_location).map(|value| located.unit().attr_locations(value)).transpose()?;
        let Some(mut list) = list.flatten() else {
            variable.location = self.only_location(&lineage).map(|location| in_function(location, function));
            return Ok(Some(variable));
        };
        while let Some(entry) = list.next_raw()? {
            self.tree.spend(1)?;
            let Some(entry) = list.convert_raw(entry)? else { continue };
            let Some(location) = self.counted_storage(located, entry.data) else { continue };
            let location = in_function(location, function);
            for code in function.offsets(entry.range.begin..entry.range.end) {
                self.tree.spend(1 + entry.data.0.len() / 4)?;
                match variable.locations.last_mut() {
                    Some(last) if last.end == code.start && last.location == location => last.end = code.end,
                    _ => variable.locations.push(Stay { start: code.start, end: code.end, location: location.clone() }),
                }
            }
        }
        Ok(Some(variable))
    }

    /// A variable with no location yet, unless it has no type that a variable can have.
    pub(super) fn variable(&mut self, lineage: &Lineage<'a>) -> Reading<Option<Variable>> {
        let ty = self.type_of(lineage.with(dw::DW_AT_type));
        self.finish_types()?;
        self.tree.spend(1)?;
        let Some(ty) = ty.filter(|&ty| check::value(self.object, ty).is_ok()) else {
            self.omitted.debug("variables with no type", 1);
            return Ok(None);
        };
        let (file, line) = lineage.declared().map_or((None, 0), |position| (Some(position.file.into()), position.line));
        let artificial = lineage.flag(dw::DW_AT_artificial);
        Ok(Some(Variable { file, line, artificial, ..Variable::local(lineage.name().unwrap_or_default(), ty) }))
    }

    /// Where a variable is that does not move, or what it is.
    pub(super) fn only_location(&mut self, lineage: &Lineage<'a>) -> Option<Held> {
        let located = lineage.with(dw::DW_AT_location);
        if let Some(expression) = located.expression(dw::DW_AT_location) {
            return self.counted_storage(located, expression);
        }
        Some(match lineage.with(dw::DW_AT_const_value).constant(dw::DW_AT_const_value)? {
            Constant::Number(number) => Held::Constant(number),
            Constant::Bytes(bytes) => Held::Bytes(bytes.into_owned()),
        })
    }

    /// `None` if the value is nowhere, or if its location cannot be stated, which is counted.
    fn counted_storage(&mut self, die: Die<'a>, expression: Expression<'a>) -> Option<Held> {
        let storage = self.storage(die, expression);
        self.omitted.debug(LOCATIONS, storage.is_none().into());
        storage.filter(|storage| !matches!(storage, Held::Pieces(pieces) if pieces.is_empty()))
    }

    /// Adds a hidden variable for each constant outside the function that an implicit pointer points into.
    pub(super) fn add_pointees(&mut self, function: &Function, description: &mut Description) -> Reading<()> {
        let own: HashSet<_> = description.all_variables().filter_map(|variable| variable.id).collect();
        for id in pointees(description).into_iter().filter(|id| !own.contains(id)) {
            let lineage = self.tree.die(id).lineage();
            let location = self.only_location(&lineage).map(|location| in_function(location, function));
            let ty = match (self.type_of(lineage.with(dw::DW_AT_type)), &location) {
                (Some(ty), Some(Held::Bytes(_) | Held::Constant(_) | Held::Symbol { .. })) => ty,
                // gcc's entry for a string has no type.
                (None, Some(Held::Bytes(bytes))) => {
                    let byte = self.made(Type::base("unsigned char", Encoding::UnsignedChar, 1));
                    self.made(Type::array(byte, bytes.len() as u64))
                }
                _ => continue,
            };
            self.finish_types()?;
            if check::value(self.object, ty).is_ok() {
                description.variables.push(Variable { location, ..Variable::local("", ty).artificial().id(id) });
            }
        }
        Ok(())
    }
}

/// Says in a function's own terms what `DW_OP_fbreg` counts from, and which variable a pointer names.
fn in_function(mut location: Held, function: &Function) -> Held {
    let restate = |place: &mut Held| match place {
        Held::Frame(offset) if function.base_is_cfa => *place = Held::Cfa(*offset),
        Held::PointerTo { variable, .. } => *variable = function.instances.get(variable).copied().unwrap_or(*variable),
        _ => {}
    };
    match &mut location {
        Held::Pieces(pieces) => pieces.iter_mut().for_each(|piece| restate(&mut piece.location)),
        whole => restate(whole),
    }
    location
}

/// The ids that a function's implicit pointers name.
fn pointees(description: &Description) -> IndexSet<u32, foldhash::fast::RandomState> {
    let places = description.all_variables().flat_map(Variable::places).flat_map(Held::leaves);
    places
        .filter_map(|place| if let Held::PointerTo { variable, .. } = *place { Some(variable) } else { None })
        .collect()
}

/// Leaves out the locations that the model refuses, and the ids that nothing names. `lengths` has those that types name.
pub fn keep_sound(site: &Site<'_>, description: &mut Description, lengths: &HashSet<u32>, omitted: &mut Omissions) {
    let named = pointees(description);
    let ids: HashSet<_> = description.all_variables().filter_map(|it| it.id).filter(|id| named.contains(id)).collect();
    let in_scopes = description.scopes.iter_mut().flat_map(|scope| &mut scope.variables);
    for variable in description.variables.iter_mut().chain(in_scopes) {
        variable.id.take_if(|id| !ids.contains(id) && !lengths.contains(id));
        let layout = site.object.layouts.get(variable.ty);
        let mut is_sound = |location: &mut Held| fit(site, location, layout, &ids, omitted);
        variable.location.take_if(|location| !is_sound(location));
        variable.locations.retain_mut(|stay| is_sound(&mut stay.location));
    }
}

/// Cuts or pads a location to its variable's size, and returns whether any of it can stay. The rest is counted.
pub fn fit(site: &Site<'_>, location: &mut Held, layout: Layout, ids: &HashSet<u32>, omitted: &mut Omissions) -> bool {
    let size = layout.size().unwrap_or(0);
    match location {
        Held::Pieces(pieces) => {
            let room = if size == 0 { u64::MAX } else { size.saturating_mul(8) };
            let mut kept = std::mem::take(pieces).into_vec();
            kept.retain_mut(|Piece { bit_offset, bits, location }| {
                *bits = (*bits).min(room.saturating_sub(*bit_offset));
                *bits > 0 && fit_whole(site, location, Layout::Bytes(bits.div_ceil(8)), ids, omitted)
            });
            if let [only] = &mut kept[..]
                && only.bits == room
            {
                *location = std::mem::replace(&mut only.location, Held::Constant(0));
                return fit_whole(site, location, layout, ids, omitted);
            }
            *pieces = kept.into();
            !pieces.is_empty()
        }
        // A compiler may give only the register that has the first word.
        Held::Register(_) | Held::EntryValue(_) | Held::Local(_) if site.storage(location, layout).is_err() => {
            let bits = 8 * u64::from(site.machine().word);
            *location = Held::Pieces([Piece { bit_offset: 0, bits, location: location.clone() }].into());
            fit(site, location, layout, ids, omitted)
        }
        _ => fit_whole(site, location, layout, ids, omitted),
    }
}

fn fit_whole(
    site: &Site<'_>,
    location: &mut Held,
    layout: Layout,
    ids: &HashSet<u32>,
    omitted: &mut Omissions,
) -> bool {
    let size = layout.size().unwrap_or(0);
    match location {
        Held::Constant(number) if (1..=8).contains(&size) => *number = layout.wrapped(*number),
        Held::Constant(number) if size != 16 => *location = Held::Computed([Operation::Constant(*number)].into()),
        // A number that fills 64 bits is not negative if its type has no sign.
        Held::Constant(number) if *number < 0 && matches!(layout, Layout::Base(Encoding::Unsigned, _)) => {
            *location = Held::Bytes(u128::from(*number as u64).to_le_bytes().into());
        }
        Held::Bytes(bytes) if size > 0 && size <= bytes.len() as u64 + MAX_PADDING => bytes.resize(size as usize, 0),
        _ => {}
    }
    let is_dangling = matches!(location, Held::PointerTo { variable, .. } if !ids.contains(variable));
    let is_sound = !is_dangling && site.storage(location, layout).is_ok();
    omitted.debug(LOCATIONS, (!is_sound).into());
    is_sound
}
