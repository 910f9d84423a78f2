//! The entries of types and namespaces.

use gimli::constants::{self as dw, DwTag};
use smallvec::SmallVec;

use super::Writer;
use super::entries::{Attribute, Value};
use super::expressions::Expression;
use super::references::Later;
use crate::dwarf::codes::encoding_code;
use crate::model::object::encoding::Encoding;
use crate::model::object::ids::TypeId;
use crate::model::object::register::Machine;
use crate::model::object::types::{Generic, Length, Shape};

pub fn sized(size: impl Into<u64>) -> Attribute<'static> {
    (dw::DW_AT_byte_size, Value::Number(size.into()))
}

impl<'a> Writer<'a, '_> {
    /// Closes and opens entries of namespaces, until the next entry lies in this one. A namespace may open many times.
    pub(super) fn enter(&mut self, namespace: Option<TypeId>) {
        if namespace.map(TypeId::index) == self.namespaces.last().copied() {
            return;
        }
        let outward = std::iter::successors(namespace, |each| self.object.types[each.index()].within);
        let mut path: SmallVec<[usize; 8]> = outward.map(TypeId::index).collect();
        path.reverse();
        let shared = path.iter().zip(&self.namespaces).take_while(|(wanted, open)| wanted == open).count();
        self.namespaces.drain(shared..).for_each(|_| self.entries.end(true));
        for &index in &path[shared..] {
            self.namespace(index, true);
            self.namespaces.push(index);
        }
    }

    fn namespace(&mut self, index: usize, has_children: bool) {
        let ty = &self.object.types[index];
        let is_inline = matches!(ty.shape, Shape::Namespace { inline: true, .. });
        self.entries.place(Later::Type(index));
        let attributes = [(dw::DW_AT_name, Value::name(ty.name())), (dw::DW_AT_export_symbols, Value::flag(is_inline))];
        self.entries.entry(dw::DW_TAG_namespace, has_children, &attributes);
    }

    /// Writes an entry with no children, outside every namespace.
    pub(super) fn loose_entry(&mut self, entry: Later, tag: DwTag, attributes: &[Attribute<'_>]) {
        self.enter(None);
        self.entries.place(entry);
        self.entries.leaf(tag, attributes);
    }

    /// Writes a base type that no type of the object stands for.
    pub(super) fn number(&mut self, entry: Later, name: &str, encoding: Encoding, size: u8) {
        let encoding = (dw::DW_AT_encoding, Value::Number(encoding_code(encoding).0.into()));
        self.loose_entry(entry, dw::DW_TAG_base_type, &[(dw::DW_AT_name, Value::Text(name)), encoding, sized(size)]);
    }

    /// A struct's entry cannot be opened again, so this writes the outermost struct around a type, with all that is
    /// within it.
    pub(super) fn type_with_holders(&mut self, mut index: usize) {
        let types = &self.object.types;
        while let Some(holder) = types[index].within.filter(|holder| !types[holder.index()].is_namespace()) {
            index = holder.index();
        }
        self.enter(types[index].within);
        self.ty(index);
    }

    /// Writes a type's own entry, with these attributes after those that any type may have.
    pub(super) fn open_type(&mut self, index: usize, tag: DwTag, has_children: bool, own: &[Attribute<'a>]) {
        let ty = &self.object.types[index];
        let (file, line) = ty.declared.as_ref().map_or((0, 0), |it| (self.program.file(&it.file), it.line));
        let mut attributes = SmallVec::<[Attribute<'a>; 10]>::from_slice(&[
            (dw::DW_AT_name, Value::name(ty.name())),
            (dw::DW_AT_decl_file, Value::counted(file)),
            (dw::DW_AT_decl_line, Value::counted(line)),
            (dw::DW_AT_alignment, Value::counted(ty.align.unwrap_or(0))),
        ]);
        attributes.extend_from_slice(own);
        self.entries.place(Later::Type(index));
        self.entries.entry(tag, has_children, &attributes);
    }

    pub(super) fn ty(&mut self, index: usize) {
        let word = Machine::of(self.object.arch()).word;
        let shape = &self.object.types[index].shape;
        let mut of = |tag, of: Option<TypeId>, more: &[Attribute<'a>]| {
            self.open_type(index, tag, false, &[&[self.entries.type_of(of)], more].concat());
        };
        match *shape {
            Shape::Base { encoding, size, .. } => {
                let encoding = (dw::DW_AT_encoding, Value::Number(encoding_code(encoding).0.into()));
                of(dw::DW_TAG_base_type, None, &[encoding, sized(size)]);
            }
            Shape::Pointer { to, .. } => of(dw::DW_TAG_pointer_type, to, &[sized(word)]),
            Shape::Reference { to, rvalue: false } => of(dw::DW_TAG_reference_type, Some(to), &[sized(word)]),
            Shape::Reference { to, rvalue: true } => of(dw::DW_TAG_rvalue_reference_type, Some(to), &[sized(word)]),
            Shape::Const { of: inner } => of(dw::DW_TAG_const_type, inner, &[]),
            Shape::Volatile { of: inner } => of(dw::DW_TAG_volatile_type, inner, &[]),
            Shape::Restrict { of: inner } => of(dw::DW_TAG_restrict_type, inner, &[]),
            Shape::Atomic { of: inner } => of(dw::DW_TAG_atomic_type, inner, &[]),
            Shape::Typedef { of: inner, .. } => of(dw::DW_TAG_typedef, inner, &[]),
            Shape::Unspecified { .. } => of(dw::DW_TAG_unspecified_type, None, &[]),
            Shape::MemberPointer { class, to, .. } => {
                let class = (dw::DW_AT_containing_type, self.entries.type_of(Some(class)).1);
                self.open_type(index, dw::DW_TAG_ptr_to_member_type, false, &[self.entries.type_of(Some(to)), class]);
            }
            Shape::Array { .. } | Shape::Vector { .. } => self.array(index),
            Shape::Slice { of, .. } => self.slice(index, of, word),
            Shape::Enum { of, ref values, scoped, .. } => {
                let size = sized(self.object.layouts.get(of).size().unwrap_or(4));
                let attributes = [self.entries.type_of(Some(of)), size, (dw::DW_AT_enum_class, Value::flag(scoped))];
                self.open_type(index, dw::DW_TAG_enumeration_type, !values.is_empty(), &attributes);
                values.iter().for_each(|each| self.enumerator(&each.name, each.value, of));
                self.entries.end(!values.is_empty());
            }
            Shape::Function { returns, ref parameters, variadic, unprototyped, convention } => {
                let attributes = [
                    (dw::DW_AT_prototyped, Value::flag(!unprototyped)),
                    (dw::DW_AT_calling_convention, Value::convention(convention)),
                    self.entries.type_of(returns),
                ];
                let has_children = variadic || unprototyped || !parameters.is_empty();
                self.open_type(index, dw::DW_TAG_subroutine_type, has_children, &attributes);
                self.parameters(parameters, self.is_method_type(index), variadic || unprototyped);
                self.entries.end(has_children);
            }
            Shape::Opaque { .. } | Shape::Struct { .. } | Shape::Union { .. } | Shape::TaggedUnion { .. } => {
                self.record(index)
            }
            Shape::Namespace { .. } => self.namespace(index, false),
            Shape::Using { of } => {
                let is_namespace = self.object.types[of.index()].is_namespace();
                let tag = if is_namespace { dw::DW_TAG_imported_module } else { dw::DW_TAG_imported_declaration };
                self.open_type(index, tag, false, &[(dw::DW_AT_import, self.entries.type_of(Some(of)).1)]);
            }
        }
    }

    /// Whether a member pointer points to this function type, whose first parameter is then the object.
    fn is_method_type(&self, index: usize) -> bool {
        self.kept.method_types.contains(&index)
    }

    /// Writes the children of a function type or of a method's declaration.
    pub(super) fn parameters(&mut self, parameters: &[TypeId], has_object: bool, variadic: bool) {
        for (index, &parameter) in parameters.iter().enumerate() {
            let artificial = (dw::DW_AT_artificial, Value::flag(has_object && index == 0));
            self.entries.leaf(dw::DW_TAG_formal_parameter, &[self.entries.type_of(Some(parameter)), artificial]);
        }
        if variadic {
            self.entries.leaf(dw::DW_TAG_unspecified_parameters, &[]);
        }
    }

    /// A number in the form from which a debugger reads it rightly for its type.
    pub(super) fn constant(&self, value: i64, ty: TypeId) -> Value<'static> {
        let layout = self.object.layouts.get(ty);
        match layout.size() {
            Some(1..=8) if !layout.is_signed() => Value::Number(layout.unsigned(value)),
            _ => Value::Signed(value),
        }
    }

    pub(super) fn enumerator(&mut self, name: &str, value: i64, ty: TypeId) {
        let attributes = [(dw::DW_AT_name, Value::Text(name)), (dw::DW_AT_const_value, self.constant(value, ty))];
        self.entries.leaf(dw::DW_TAG_enumerator, &attributes);
    }

    pub(super) fn generics(&mut self, generics: &[Generic]) {
        for &Generic { ref name, ty, value } in generics {
            let tag =
                if value.is_some() { dw::DW_TAG_template_value_parameter } else { dw::DW_TAG_template_type_parameter };
            let value = value.zip(ty).map_or(Value::Absent, |(value, ty)| self.constant(value, ty));
            let attributes =
                [(dw::DW_AT_name, Value::name(name)), self.entries.type_of(ty), (dw::DW_AT_const_value, value)];
            self.entries.leaf(tag, &attributes);
        }
    }

    fn array(&mut self, index: usize) {
        let (of, first, extent) = match self.object.types[index].shape {
            Shape::Array { of, first, length: Some(ref length), .. } => (of, first, self.length(length)),
            Shape::Array { of, first, count, .. } => {
                (of, first, (dw::DW_AT_count, count.map_or(Value::Absent, Value::Number)))
            }
            Shape::Vector { of, count } => (of, 0, (dw::DW_AT_count, Value::Number(count.into()))),
            _ => return,
        };
        let is_vector = matches!(self.object.types[index].shape, Shape::Vector { .. });
        let size = self.object.layouts.get(TypeId::at(index)).size().filter(|_| is_vector);
        let attributes = [
            self.entries.type_of(Some(of)),
            (dw::DW_AT_GNU_vector, Value::flag(is_vector)),
            (dw::DW_AT_byte_size, size.map_or(Value::Absent, Value::Number)),
        ];
        self.open_type(index, dw::DW_TAG_array_type, true, &attributes);
        // Pascal's arrays start from 1 unless they say otherwise.
        let is_implied = first == 0 && self.entries.language != dw::DW_LANG_Pascal83;
        let first = (dw::DW_AT_lower_bound, if is_implied { Value::Absent } else { Value::Signed(first) });
        self.entries.leaf(dw::DW_TAG_subrange_type, &[first, extent]);
        self.entries.end(true);
    }

    /// A unit's types come after its functions, so a variable that has no entry by now is in none of them.
    fn length(&self, length: &'a Length) -> Attribute<'a> {
        let variable = |id| {
            let entry = Later::Variable(None, id);
            if self.entries.placed.contains_key(&entry) { Value::Entry(entry) } else { Value::Absent }
        };
        match *length {
            Length::Variable(id) => (dw::DW_AT_count, variable(id)),
            Length::LastIndex(id) => (dw::DW_AT_upper_bound, variable(id)),
            Length::Computed(ref operations) => (dw::DW_AT_count, Value::Expression(Expression::Value(operations))),
        }
    }

    /// The fields have rustc's names, by which gdb and Rust's formatters for lldb know a slice.
    fn slice(&mut self, index: usize, of: TypeId, word: u8) {
        self.open_type(index, dw::DW_TAG_structure_type, true, &[sized(2 * word)]);
        for (name, ty, offset) in [("data_ptr", Later::PointerTo(of), 0), ("length", Later::Length, word)] {
            self.synthetic_field(name, ty, offset.into());
        }
        self.entries.end(true);
    }

    pub(super) fn synthetic_field(&mut self, name: &str, ty: Later, offset: u64) {
        let attributes = [
            (dw::DW_AT_name, Value::Text(name)),
            (dw::DW_AT_type, Value::Entry(ty)),
            (dw::DW_AT_data_member_location, Value::Number(offset)),
        ];
        self.entries.leaf(dw::DW_TAG_member, &attributes);
    }
}
