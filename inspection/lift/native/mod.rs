//! States an `Input`'s sections, symbols and relocations in a neutral object.
//!
//! An input section stays whole, since an assembler leaves no relocation for a reference within one. It is stated
//! along with its symbols; its relocations wait in a queue, because they may call for further sections.

mod image;
mod names;
mod prepare;
mod references;
mod symbols;
mod threads;

use std::collections::{BTreeMap, VecDeque};

use smallvec::SmallVec;

pub use self::image::image;
use self::names::Names;
pub use self::prepare::prepare;
use super::faults::{damaged, refused};
use super::input::{Home, Input, Role};
use super::places::Places;
use crate::model::error::Result;
use crate::model::object::ids::SymbolId;
use crate::model::object::section::Selection;
use crate::model::object::symbol::{Binding, Place, Section, SectionKind, Symbol, SymbolKind};
use crate::model::object::{Object, check};
use crate::model::target::{Format, Target};

pub struct Lifter<'a> {
    pub object: Object,
    /// The format that the object is meant for.
    pub format: Format,
    input: &'a Input<'a>,
    /// By input section: its neutral section, and its symbols other than labels, in rising order of offset.
    sections: Vec<Option<usize>>,
    members: Vec<Vec<usize>>,
    /// The input sections that may be stated, in rising order of address.
    by_address: Vec<usize>,
    /// By input symbol: its neutral symbol.
    ids: Vec<Option<SymbolId>>,
    /// The neutral symbols at each offset of each input section.
    anchors: BTreeMap<(usize, u64), SmallVec<[Anchor; 1]>>,
    /// The stated sections whose relocations are not stated yet.
    waiting: VecDeque<usize>,
    names: Names<'a>,
}

#[derive(Clone, Copy)]
struct Anchor {
    id: SymbolId,
    /// Whether the symbol is sure to mean this place, whatever else is linked or loaded.
    is_fixed: bool,
}

impl<'a> Lifter<'a> {
    pub fn new(input: &'a Input<'a>, to: Option<Target>) -> Result<Self> {
        let count = input.sections.len();
        let mut members = vec![Vec::new(); count];
        for (index, symbol) in input.symbols.iter().enumerate().filter(|(_, symbol)| !symbol.is_label) {
            symbol.section().into_iter().for_each(|section| members[section].push(index));
        }
        // Of the names for one place, the first gets the frame and the description.
        let order = |&symbol: &usize| (input.address_of(symbol), input.symbols[symbol].binding == Binding::Local);
        members.iter_mut().for_each(|members| members.sort_by_key(order));
        let mut by_address: Vec<_> = (0..count).filter(|&index| input.sections[index].is_content()).collect();
        by_address.sort_by_key(|&index| (input.sections[index].address, input.sections[index].size));
        let mut lifter = Self {
            object: to.map_or_else(|| Object::for_arch(input.arch), Object::new),
            format: input.to,
            input,
            sections: vec![None; count],
            members,
            by_address,
            ids: vec![None; input.symbols.len()],
            anchors: BTreeMap::new(),
            waiting: VecDeque::new(),
            names: Names::new(input),
        };
        for index in (0..count).filter(|&index| input.sections[index].role == Role::Stated) {
            lifter.section(index)?;
        }
        lifter.state_placeless()?;
        lifter.state_waiting()?;
        lifter.state_hooks()?;
        Ok(lifter)
    }

    /// The function that starts at an address, which gets this size. It is made if there is none.
    pub fn function(&mut self, address: u64, size: u64) -> Result<SymbolId> {
        let (section, offset) = self.locate(address)?;
        let home = &self.input.sections[section];
        if home.kind != SectionKind::Code || size > home.size - offset {
            return Err(damaged(format_args!("a frame at {}+{offset:#x} covers more than code", home.name)));
        }
        let id = self.symbol(address, SymbolKind::Function)?;
        for anchor in &self.anchors[&(section, offset)] {
            if let Symbol { kind: SymbolKind::Function, place: Some(place), .. } = self.object.symbol_mut(anchor.id) {
                place.size = size;
            }
        }
        Ok(id)
    }

    /// A symbol of this kind that lies exactly at an address, or is the undefined one that was given it.
    pub fn symbol(&mut self, address: u64, kind: SymbolKind) -> Result<SymbolId> {
        if let Some(index) = self.input.placeless_at(address) {
            return self.id(index, Some(kind));
        }
        let (section, offset) = self.locate(address)?;
        self.section(section)?;
        let mut there = self.anchors.get(&(section, offset)).into_iter().flatten();
        if let Some(anchor) =
            there.find(|anchor| self.object.symbol(anchor.id).kind == kind && !self.object.symbol(anchor.id).indirect)
        {
            return Ok(anchor.id);
        } else if kind != SymbolKind::Function {
            return self.label(section, offset, "", kind);
        }
        // The new function takes over the rest of any that ran on past its start.
        let before = self.anchors.range((section, 0)..(section, offset)).rev().map(|(_, anchors)| anchors);
        let is_function = |anchor: &Anchor| self.object.symbol(anchor.id).kind == SymbolKind::Function;
        let previous = before.into_iter().find(|anchors| anchors.iter().any(is_function)).cloned();
        let (start, mut size) = (offset + self.input.sections[section].skew, 0);
        for anchor in previous.unwrap_or_default() {
            if let Some(place) = &mut self.object.symbol_mut(anchor.id).place {
                size = size.max((place.offset + place.size).saturating_sub(start));
                place.size = place.size.min(start - place.offset);
            }
        }
        let id = self.label(section, offset, "function", kind)?;
        self.object.symbol_mut(id).place.iter_mut().for_each(|place| place.size = size);
        Ok(id)
    }

    /// A name for a new local symbol.
    pub fn fresh_name(&mut self, wanted: &str) -> String {
        self.names.fresh(&self.object, wanted)
    }

    /// The object, and where its symbols lie in the image.
    pub fn finish(mut self) -> Result<(Object, Places)> {
        self.state_waiting()?;
        self.label_described_data()?;
        self.state_groups()?;
        self.state_exports()?;
        let mut addresses = vec![u64::MAX / 2; self.object.sections.len()];
        for (section, index) in self.input.sections.iter().zip(&self.sections) {
            index.iter().for_each(|&index| addresses[index] = section.address.unwrap_or(0).wrapping_sub(section.skew));
        }
        let undefined =
            self.ids.iter().enumerate().filter(|&(index, _)| self.input.symbols[index].home == Home::Undefined);
        let others = undefined.filter_map(|(index, id)| Some((self.input.address_of(index), (*id)?)));
        let places = Places::new(&self.object, &addresses, others);
        Ok((self.object, places))
    }

    /// The input section that holds an address, and the offset in it.
    fn locate(&self, address: u64) -> Result<(usize, u64)> {
        let start = |index: usize| self.input.sections[index].address.unwrap_or(0);
        let last = self.by_address[..self.by_address.partition_point(|&index| start(index) <= address)].last();
        let found = last.map(|&index| (index, address - start(index)));
        let found = found.filter(|&(index, offset)| offset <= self.input.sections[index].size);
        found.ok_or_else(|| damaged("its unwind data refers to no code or data"))
    }

    /// The neutral section for an input section, which is stated with its symbols if it has not been.
    fn section(&mut self, index: usize) -> Result<usize> {
        if let Some(stated) = self.sections[index] {
            return Ok(stated);
        }
        let input = &self.input.sections[index];
        if !input.is_content() {
            return Err(refused(format_args!(
                "its code or data refers to {}, which a neutral object does not hold",
                input.name
            )));
        }
        let mut section =
            Section::new(input.kind, input.align.max(check::least_align(self.input.arch, input.kind)), Vec::new());
        if input.kind.is_zeroed() {
            section.zeros = input.skew + input.size;
        } else {
            section.bytes = [&vec![0; input.skew as usize], &*input.bytes].concat();
        }
        if input.own_name.is_some() || input.kept || input.merge.is_some() {
            let traits = section.traits_mut();
            (traits.name, traits.kept, traits.merge) = (input.own_name.clone(), input.kept, input.merge);
            // A section whose size is no multiple of its entries' is linked whole.
            if check::section(&self.object, &section).is_err() {
                section.traits_mut().merge = None;
            }
        }
        check::section(&self.object, &section)
            .map_err(|problem| refused(format_args!("{}: {}", input.name, problem.into_text())))?;
        let stated = self.object.sections.len();
        self.object.sections.push(section);
        self.sections[index] = Some(stated);
        self.waiting.push_back(index);
        self.state_members(index)?;
        Ok(stated)
    }

    fn place(&mut self, section: usize, offset: u64, size: u64) -> Result<Place> {
        Ok(Place { section: self.section(section)?, offset: offset + self.input.sections[section].skew, size })
    }

    /// A neutral group is named by a global that it defines. One that has none gets a label, which only ELF lets be local.
    fn state_groups(&mut self) -> Result<()> {
        let input = self.input;
        let mut members = vec![Vec::new(); input.groups.len()];
        for (index, (section, stated)) in input.sections.iter().zip(&self.sections).enumerate() {
            section.group.zip(*stated).into_iter().for_each(|(group, stated)| members[group].push((index, stated)));
        }
        for (group, members) in input.groups.iter().zip(members) {
            let Some(&(first, _)) = members.first() else { continue };
            let symbols = members
                .iter()
                .flat_map(|&(index, _)| &self.members[index])
                .map(|&index| (&input.symbols[index], self.ids[index]));
            let globals = symbols.filter(|(symbol, _)| symbol.binding != Binding::Local);
            let leader = match globals.min_by_key(|(symbol, _)| symbol.name != group.signature).and_then(|(_, id)| id) {
                Some(leader) => leader,
                None => {
                    let leader = self.label(first, 0, &format!(".group.{}", group.signature), self.data_kind(first))?;
                    if input.moves() {
                        self.object.symbol_mut(leader).binding = Binding::Weak;
                    }
                    leader
                }
            };
            members.iter().for_each(|&(_, stated)| self.object.sections[stated].comdat = Some(leader));
            let Symbol { name, place: Some(place), .. } = self.object.symbol(leader) else { continue };
            let (home, is_renamed) = (place.section, *name != group.signature && input.to == Format::Elf);
            if is_renamed || group.selection != Selection::Any && input.to == Format::Coff {
                let traits = self.object.sections[home].traits_mut();
                traits.comdat_name = is_renamed.then(|| group.signature.to_string());
                traits.selection = if input.to == Format::Coff { group.selection } else { Selection::Any };
            }
        }
        Ok(())
    }
}
