//! The entries of types and namespaces. A type gets its id when it is first named and its shape later, so nothing recurses.

use foldhash::{HashMap, HashSet};
use gimli::AttributeValue;
use gimli::constants as dw;

use super::tree::{Die, Reading};
use super::{Lifter, language};
use crate::dwarf::codes::{convention_of, encoding_of};
use crate::model::object::encoding::Encoding;
use crate::model::object::ids::TypeId;
use crate::model::object::operation::Operation;
use crate::model::object::register::Machine;
use crate::model::object::source::Language;
use crate::model::object::types::{Convention, Enumerator, Generic, Length, Shape, Type};

/// What is known of types while they are lifted. Entries go by their indexes.
#[derive(Default)]
pub struct Types {
    ids: HashMap<u32, TypeId>,
    /// The namespace that each entry stands for.
    namespaces: HashMap<u32, TypeId>,
    /// The types that no entry of their own stands for, each held once.
    made: HashMap<Type, TypeId>,
    /// The types that have an id, but no shape yet.
    waiting: Vec<(TypeId, u32)>,
    /// How many of the object's types have been given layouts and been repaired.
    pub settled: usize,
    /// The entries of each record's members, until it is repaired.
    pub member_entries: HashMap<usize, Vec<u32>>,
    /// The index of each method and static in its record: by its entry, and for type units by its name too.
    pub members: HashMap<u32, u32>,
    pub named_members: HashMap<(usize, String), u32>,
    /// The variables that hold the lengths of arrays.
    pub lengths: HashSet<u32>,
}

pub fn is_record(die: Die<'_>) -> bool {
    matches!(die.tag(), dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type)
}

/// Whether an entry is a type that a user could name.
fn is_nameable(die: Die<'_>) -> bool {
    is_record(die) || matches!(die.tag(), dw::DW_TAG_base_type | dw::DW_TAG_typedef | dw::DW_TAG_enumeration_type)
}

pub fn convention(die: Die<'_>) -> Option<Convention> {
    convention_of(dw::DwCc(die.number(dw::DW_AT_calling_convention)?))
}

impl<'a> Lifter<'a, '_> {
    /// Lifts the types that have names, used or not, and all that those are made of.
    pub(super) fn all_types(&mut self) -> Reading<()> {
        let tree = self.tree;
        for die in tree.dies() {
            // rustc declares methods in an enum, which the model's enums cannot hold.
            let has_methods = || die.children().any(|child| child.tag() == dw::DW_TAG_subprogram);
            if die.tag() == dw::DW_TAG_namespace || die.tag() == dw::DW_TAG_enumeration_type && has_methods() {
                let shape = Shape::Namespace { name: die.name(), inline: die.flag(dw::DW_AT_export_symbols) };
                let within = self.types.namespaces.get(&die.parent().index).copied();
                let namespace = self.made(Type { within, ..shape.into_type() });
                self.types.namespaces.insert(die.index, namespace);
            }
        }
        // The structs of a tagged union's variants are stated with it.
        let mut tagged_until = 0;
        for die in tree.dies() {
            match die.tag() {
                dw::DW_TAG_variant_part => tagged_until = tagged_until.max(die.parent().end()),
                dw::DW_TAG_imported_module | dw::DW_TAG_imported_declaration => self.using(die),
                // A base type that nothing names is there for typed operations.
                dw::DW_TAG_base_type => {}
                _ if is_nameable(die) && die.index >= tagged_until => _ = self.type_id(die),
                _ => {}
            }
        }
        self.finish_types()
    }

    fn using(&mut self, die: Die<'a>) {
        let Some(target) = die.reference(dw::DW_AT_import) else { return };
        let within = self.types.namespaces.get(&die.parent().index).copied();
        let of = match self.types.namespaces.get(&target.index) {
            Some(&namespace) if target.tag() == dw::DW_TAG_namespace => namespace,
            // A function or a variable keeps its own name.
            _ if !is_nameable(target) => return,
            _ => self.type_id(target),
        };
        if die.has(dw::DW_AT_name) || within.is_none() && die.parent().index != die.root().index {
            return self.omitted.debug("aliases of namespaces, and `using` in functions and classes,", 1);
        }
        self.made(Type { within, ..Type::using(of) });
    }

    /// Gives shapes to the types that have been named, and layouts to all that are new.
    pub(super) fn finish_types(&mut self) -> Reading<()> {
        while let Some((id, entry)) = self.types.waiting.pop() {
            self.tree.spend(1)?;
            self.object.types[id.index()] = self.convert(id, self.tree.die(entry));
        }
        self.settle()
    }

    pub(super) fn made(&mut self, ty: Type) -> TypeId {
        let types = &mut self.object.types;
        *self.types.made.entry(ty).or_insert_with_key(|ty| {
            types.push(ty.clone());
            TypeId::at(types.len() - 1)
        })
    }

    pub(super) fn type_id(&mut self, die: Die<'a>) -> TypeId {
        let die = die.reference(dw::DW_AT_signature).unwrap_or(die);
        *self.types.ids.entry(die.index).or_insert_with(|| {
            let id = TypeId::at(self.object.types.len());
            self.object.types.push(Type::pointer(None));
            self.types.waiting.push((id, die.index));
            id
        })
    }

    /// The type that an entry has or is made of. An assembler says `void` with a type that has no name.
    pub(super) fn type_of(&mut self, die: Die<'a>) -> Option<TypeId> {
        let ty = die.reference(dw::DW_AT_type)?;
        (ty.tag() != dw::DW_TAG_unspecified_type || ty.has(dw::DW_AT_name)).then(|| self.type_id(ty))
    }

    /// The namespace or the record that an entry lies in. What a function declares is in none.
    pub(super) fn holder(&mut self, die: Die<'a>) -> Option<TypeId> {
        let parent = die.parent();
        if is_record(parent) { Some(self.type_id(parent)) } else { self.types.namespaces.get(&parent.index).copied() }
    }

    fn convert(&mut self, id: TypeId, die: Die<'a>) -> Type {
        let lineage = die.lineage();
        let name = lineage.name().unwrap_or_default();
        let mut ty = if is_record(die) {
            self.record(id, die, name)
        } else {
            self.shape(die, &name).unwrap_or_else(|| self.unknown(name)).into_type()
        };
        if is_nameable(die) || matches!(ty.shape, Shape::Typedef { .. }) {
            ty.within = self.holder(lineage.source());
            ty.declared = lineage.declared().map(Box::new);
            ty.align = die.number::<u32>(dw::DW_AT_alignment).filter(|align| align.is_power_of_two());
        }
        ty
    }

    /// Stands for a type that cannot be stated.
    pub(super) fn unknown(&mut self, name: String) -> Shape {
        self.omitted.debug("types", 1);
        Type::opaque(if name.is_empty() { "<unknown>".into() } else { name }).shape
    }

    fn shape(&mut self, die: Die<'a>, name: &str) -> Option<Shape> {
        let (name, of) = (name.to_owned(), self.type_of(die));
        Some(match die.tag() {
            dw::DW_TAG_base_type => {
                let (encoding, size) = number_type(die)?;
                Shape::Base { name, encoding, size }
            }
            dw::DW_TAG_pointer_type => Shape::Pointer { name, to: of },
            dw::DW_TAG_reference_type => Shape::Reference { to: of?, rvalue: false },
            dw::DW_TAG_rvalue_reference_type => Shape::Reference { to: of?, rvalue: true },
            dw::DW_TAG_const_type => Shape::Const { of },
            dw::DW_TAG_volatile_type => Shape::Volatile { of },
            dw::DW_TAG_restrict_type => Shape::Restrict { of },
            dw::DW_TAG_atomic_type => Shape::Atomic { of },
            dw::DW_TAG_typedef | dw::DW_TAG_template_alias => Shape::Typedef { name, of },
            dw::DW_TAG_unspecified_type => Shape::Unspecified { name },
            dw::DW_TAG_ptr_to_member_type => {
                let words = if die.reference(dw::DW_AT_type)?.tag() == dw::DW_TAG_subroutine_type { 2 } else { 1 };
                let size = die.number(dw::DW_AT_byte_size).unwrap_or(words * Machine::of(self.object.arch()).word);
                Shape::MemberPointer { class: self.type_id(die.reference(dw::DW_AT_containing_type)?), to: of?, size }
            }
            dw::DW_TAG_array_type => self.array(die, of?)?,
            dw::DW_TAG_enumeration_type => self.enumeration(die, name, of),
            dw::DW_TAG_subroutine_type => self.signature(die),
            _ => return None,
        })
    }

    /// The type of a function type's entry, or of a method's.
    pub(super) fn signature(&mut self, die: Die<'a>) -> Shape {
        let parameters = flattened(die).filter(|child| child.tag() == dw::DW_TAG_formal_parameter);
        let parameters: Vec<_> = parameters.filter_map(|child| self.type_of(child)).collect();
        let variadic = die.children().any(|child| child.tag() == dw::DW_TAG_unspecified_parameters);
        let unprototyped =
            parameters.is_empty() && !die.flag(dw::DW_AT_prototyped) && language(die.root()) == Language::C;
        let (returns, convention) = (self.type_of(die), convention(die));
        Shape::Function { returns, parameters, variadic: variadic && !unprototyped, unprototyped, convention }
    }

    fn enumeration(&mut self, die: Die<'a>, name: String, of: Option<TypeId>) -> Shape {
        let mut values = Vec::new();
        for child in die.children().filter(|child| child.tag() == dw::DW_TAG_enumerator) {
            match child.integer(dw::DW_AT_const_value) {
                Some(value) => values.push(Enumerator { name: child.name(), value }),
                None => self.omitted.debug("values of enums past 64 bits", 1),
            }
        }
        // DWARF 2 gives an enum only a size.
        let of = of.unwrap_or_else(|| {
            let is_signed = values.iter().any(|each| each.value < 0);
            let (name, encoding) =
                if is_signed { ("int", Encoding::Signed) } else { ("unsigned int", Encoding::Unsigned) };
            self.made(Type::base(name, encoding, die.number(dw::DW_AT_byte_size).unwrap_or(4)))
        });
        Shape::Enum { name, of, values, scoped: die.flag(dw::DW_AT_enum_class) }
    }

    /// An array of several dimensions is an array of arrays.
    fn array(&mut self, die: Die<'a>, mut of: TypeId) -> Option<Shape> {
        let ranges: Vec<_> = die.children().filter(|child| child.tag() == dw::DW_TAG_subrange_type).collect();
        let (&outermost, inner) = ranges.split_first()?;
        for &range in inner.iter().rev() {
            let row = self.dimension(range, of);
            of = self.made(row.into_type());
        }
        Some(match self.dimension(outermost, of) {
            Shape::Array { count: Some(count), .. } if die.flag(dw::DW_AT_GNU_vector) => {
                Shape::Vector { of, count: count.try_into().ok()? }
            }
            array => array,
        })
    }

    fn dimension(&mut self, range: Die<'a>, of: TypeId) -> Shape {
        let starts_at_one = matches!(language(range.root()), Language::Ada | Language::Fortran | Language::Pascal);
        let first = range.integer(dw::DW_AT_lower_bound).unwrap_or(starts_at_one.into());
        let is_count = range.has(dw::DW_AT_count);
        let bound = if is_count { dw::DW_AT_count } else { dw::DW_AT_upper_bound };
        let to_count = if is_count { 0 } else { 1_i64.wrapping_sub(first) };
        let (mut count, mut length) = (None, None);
        if let Some(expression) = range.expression(bound) {
            let mut operations = self.computation(range, expression);
            if let Some(operations) = operations.as_mut().filter(|_| to_count != 0) {
                operations.extend([Operation::Constant(to_count), Operation::Add]);
            }
            length =
                operations.filter(|all| !all.iter().any(|it| matches!(it, Operation::Symbol(_)))).map(Length::Computed);
            self.omitted.debug("lengths of arrays", length.is_none().into());
        } else if let Some(variable) = range.reference(bound) {
            self.types.lengths.insert(variable.index);
            length = Some(if is_count { Length::Variable } else { Length::LastIndex }(variable.index));
        } else if range.value(bound) == Some(AttributeValue::Data4(u32::MAX)) && !is_count {
            // An empty array's last index is -1.
            count = Some(0);
        } else {
            count = range.integer(bound).and_then(|bound| u64::try_from(bound.wrapping_add(to_count)).ok());
        }
        Shape::Array { of, count, length, first }
    }

    /// None are kept unless all can be, since a debugger takes them for the whole list.
    pub(super) fn generics(&mut self, die: Die<'a>) -> Vec<Generic> {
        let mut generics = Vec::new();
        for child in flattened(die) {
            let value = match child.tag() {
                dw::DW_TAG_template_type_parameter => None,
                dw::DW_TAG_template_value_parameter if let Some(value) = child.integer(dw::DW_AT_const_value) => {
                    Some(value)
                }
                dw::DW_TAG_template_value_parameter | dw::DW_TAG_GNU_template_template_param => {
                    self.omitted.debug("lists of generic parameters", 1);
                    return Vec::new();
                }
                _ => continue,
            };
            generics.push(Generic { name: child.name(), ty: self.type_of(child), value });
        }
        generics
    }
}

/// An entry's children, with those of a parameter pack in its place.
pub fn flattened<'a>(die: Die<'a>) -> impl Iterator<Item = Die<'a>> {
    die.children().flat_map(|child| {
        let is_pack =
            matches!(child.tag(), dw::DW_TAG_GNU_formal_parameter_pack | dw::DW_TAG_GNU_template_parameter_pack);
        is_pack.then(|| child.children()).into_iter().flatten().chain((!is_pack).then_some(child))
    })
}

/// The encoding and the size of a base type.
pub fn number_type(die: Die<'_>) -> Option<(Encoding, u8)> {
    let encoding = match dw::DwAte(die.number(dw::DW_AT_encoding)?) {
        dw::DW_ATE_address => Encoding::Unsigned,
        code => encoding_of(code)?,
    };
    Some((encoding, die.number(dw::DW_AT_byte_size)?))
}
