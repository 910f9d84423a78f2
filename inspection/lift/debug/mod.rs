//! DWARF 2 to 5, read back into the neutral model.
//!
//! `tree` holds every entry, and the passes here restate them: first units and lines, then types, then functions and
//! globals. What the model has no words for is counted and left out. Records are put through the model's own checks,
//! so that one odd location costs only itself.

mod calls;
mod expressions;
mod functions;
mod globals;
mod lines;
pub mod nesting;
mod records;
mod repairs;
mod scopes;
mod tree;
mod types;
pub mod variables;

use foldhash::{HashMap, HashSet};
use gimli::AttributeValue;
use gimli::constants as dw;

use self::tree::{Die, Reading, Tree};
use self::types::Types;
use super::faults::{Omissions, damaged};
use super::image::Image;
use super::places::Places;
use crate::dwarf::read;
use crate::model::error::{Problem, Result};
use crate::model::object::Object;
use crate::model::object::ids::{SymbolId, UnitId};
use crate::model::object::register::Register;
use crate::model::object::scope::Inlined;
use crate::model::object::source::{Language, Unit};

/// Gives `object` the units, lines, types and descriptions of the image's DWARF.
pub fn lift(image: &Image<'_>, places: &Places, object: &mut Object, omitted: &mut Omissions) -> Result<()> {
    let size = image.debug.values().map(|bytes| bytes.len()).sum();
    let fault = |problem: Problem| damaged(format_args!("its DWARF cannot be read: {}", problem.into_text()));
    let tree = Tree::read(read::load(&|name| image.debug_section(name)), size).map_err(fault)?;
    let registers = (0..128).map(|number| Register::from_dwarf(object.arch(), number)).collect();
    let (units, types, inlined, parts) = Default::default();
    Lifter { tree: &tree, places, object, omitted, registers, units, types, inlined, parts }.run().map_err(fault)
}

struct Lifter<'a, 'o> {
    tree: &'a Tree<'a>,
    places: &'o Places,
    object: &'o mut Object,
    omitted: &'o mut Omissions,
    /// By DWARF's numbers.
    registers: Vec<Option<Register>>,
    /// The neutral unit of each of the tree's units that is not a type unit.
    units: Vec<Option<UnitId>>,
    types: Types,
    /// What all inlined calls of a function have in common, by the function's entry.
    inlined: HashMap<u32, Inlined>,
    /// The functions that are parts of others.
    parts: HashSet<SymbolId>,
}

impl<'a> Lifter<'a, '_> {
    fn run(mut self) -> Reading<()> {
        for root in self.tree.roots() {
            let unit = if root.tag() == dw::DW_TAG_type_unit { None } else { Some(self.unit(root)?) };
            self.units.push(unit);
        }
        self.all_types()?;
        for die in self.tree.dies() {
            match die.tag() {
                dw::DW_TAG_subprogram => self.function(die)?,
                dw::DW_TAG_variable | dw::DW_TAG_constant => self.global(die)?,
                _ => {}
            }
        }
        self.tree.roots().try_for_each(|root| self.lines(root))?;
        self.tree.spend(0)
    }

    fn unit(&mut self, root: Die<'a>) -> Reading<UnitId> {
        let has_macros =
            [dw::DW_AT_macros, dw::DW_AT_GNU_macros, dw::DW_AT_macro_info].into_iter().any(|it| root.has(it));
        self.omitted.debug("tables of macros", has_macros.into());
        self.omitted.debug("units of split DWARF, all but their lines,", root.unit().dwo_id.is_some().into());
        let unit = Unit::new(root.unit_name())
            .directory(root.text(dw::DW_AT_comp_dir).unwrap_or_default())
            .producer(root.text(dw::DW_AT_producer).unwrap_or_default())
            .language(language(root));
        self.object
            .add_unit(lines::whole_paths(root).into_iter().fold(unit, Unit::whole_path))
            .map_err(|error| error.problem())
    }

    /// The unit of an entry, as a description names it: the first goes without saying.
    fn stated_unit(&self, die: Die<'a>) -> Option<UnitId> {
        self.units[die.unit_index()].filter(|unit| unit.index() > 0)
    }
}

/// The nearest to a unit's language.
fn language(root: Die<'_>) -> Language {
    let Some(AttributeValue::Language(language)) = root.value(dw::DW_AT_language) else { return Language::C };
    match language.static_string().and_then(|name| name.strip_prefix("DW_LANG_")).unwrap_or_default() {
        name if name.contains("plus_plus") => Language::Cpp,
        name if name.starts_with("Ada") => Language::Ada,
        name if name.starts_with("Fortran") => Language::Fortran,
        "ObjC" => Language::ObjectiveC,
        "D" => Language::D,
        "Go" => Language::Go,
        "Pascal83" => Language::Pascal,
        "Rust" => Language::Rust,
        "Swift" => Language::Swift,
        "Zig" => Language::Zig,
        _ => Language::C,
    }
}
