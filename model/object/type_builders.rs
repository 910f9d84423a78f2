//! How a producer states a type.

use super::encoding::Encoding;
use super::ids::TypeId;
use super::member::{Member, Variant};
use super::operation::Operation;
use super::position::Position;
use super::types::{Convention, Enumerator, Generic, Length, Shape, Type};

impl Type {
    /// A number, a character or a truth value of `size` bytes.
    pub fn base(name: impl Into<String>, encoding: Encoding, size: u8) -> Self {
        Shape::Base { name: name.into(), encoding, size }.into_type()
    }

    /// A pointer.
    pub fn pointer(to: impl Into<Option<TypeId>>) -> Self {
        Self::named_pointer("", to)
    }

    /// A pointer that the source spells in its own way, such as `&mut u8`.
    pub fn named_pointer(name: impl Into<String>, to: impl Into<Option<TypeId>>) -> Self {
        Shape::Pointer { name: name.into(), to: to.into() }.into_type()
    }

    /// A pointer that expressions follow unasked, as C++'s `&`.
    pub fn reference(to: TypeId) -> Self {
        Shape::Reference { to, rvalue: false }.into_type()
    }

    /// C++'s `&&`.
    pub fn rvalue_reference(to: TypeId) -> Self {
        Shape::Reference { to, rvalue: true }.into_type()
    }

    /// A pointer of `size` bytes to a field or a method of `class`, whose type is `to`.
    pub fn member_pointer(class: TypeId, to: TypeId, size: u8) -> Self {
        Shape::MemberPointer { class, to, size }.into_type()
    }

    /// A pointer to the first element, and then the number of elements, of a pointer's size.
    pub fn slice(name: impl Into<String>, of: TypeId) -> Self {
        Shape::Slice { name: name.into(), of, text: false }.into_type()
    }

    /// A [`slice`](Self::slice) whose elements are the code units of a text.
    pub fn string(name: impl Into<String>, of: TypeId) -> Self {
        Shape::Slice { name: name.into(), of, text: true }.into_type()
    }

    /// A type qualified by `const`.
    pub fn constant(of: impl Into<Option<TypeId>>) -> Self {
        Shape::Const { of: of.into() }.into_type()
    }

    /// A type qualified by `volatile`.
    pub fn volatile(of: impl Into<Option<TypeId>>) -> Self {
        Shape::Volatile { of: of.into() }.into_type()
    }

    /// A pointer qualified by `restrict`.
    pub fn restrict(of: impl Into<Option<TypeId>>) -> Self {
        Shape::Restrict { of: of.into() }.into_type()
    }

    /// A type qualified by `_Atomic`.
    pub fn atomic(of: impl Into<Option<TypeId>>) -> Self {
        Shape::Atomic { of: of.into() }.into_type()
    }

    /// Another name for a type.
    pub fn typedef(name: impl Into<String>, of: impl Into<Option<TypeId>>) -> Self {
        Shape::Typedef { name: name.into(), of: of.into() }.into_type()
    }

    /// An array of `count` elements, or of an unknown number, as a flexible member has.
    pub fn array(of: TypeId, count: impl Into<Option<u64>>) -> Self {
        Self::array_from(of, 0, count)
    }

    /// An array whose first element has the index `first`.
    pub fn array_from(of: TypeId, first: i64, count: impl Into<Option<u64>>) -> Self {
        Shape::Array { of, count: count.into(), length: None, first }.into_type()
    }

    /// A local array, whose number of elements is the value of the variable that has this [`id`](crate::Variable::id).
    pub fn variable_array(of: TypeId, count: u32) -> Self {
        Shape::Array { of, count: None, length: Some(Length::Variable(count)), first: 0 }.into_type()
    }

    /// A local array, whose number of elements these operations compute in its function's frame.
    pub fn computed_array(of: TypeId, count: impl IntoIterator<Item = Operation>) -> Self {
        let length = Some(Length::Computed(count.into_iter().collect()));
        Shape::Array { of, count: None, length, first: 0 }.into_type()
    }

    /// What a SIMD register holds. Its size is rounded up to a power of two.
    pub fn vector(of: TypeId, count: u32) -> Self {
        Shape::Vector { of, count }.into_type()
    }

    /// Named values of the integer type `of`. An unsigned type reads a negative value as its two's complement.
    pub fn enumeration<N: Into<String>>(
        name: impl Into<String>,
        of: TypeId,
        values: impl IntoIterator<Item = (N, i64)>,
    ) -> Self {
        Shape::Enum { name: name.into(), of, values: enumerators(values), scoped: false }.into_type()
    }

    /// An [`enumeration`](Self::enumeration) whose values are named through it, as in `Colour::Red`.
    pub fn scoped_enumeration<N: Into<String>>(
        name: impl Into<String>,
        of: TypeId,
        values: impl IntoIterator<Item = (N, i64)>,
    ) -> Self {
        Shape::Enum { name: name.into(), of, values: enumerators(values), scoped: true }.into_type()
    }

    /// What a function pointer points to.
    pub fn function(returns: impl Into<Option<TypeId>>, parameters: impl IntoIterator<Item = TypeId>) -> Self {
        signature(returns.into(), parameters.into_iter().collect(), false, false)
    }

    /// Like [`function`](Self::function), for one that takes more arguments than its parameters.
    pub fn variadic_function(returns: impl Into<Option<TypeId>>, parameters: impl IntoIterator<Item = TypeId>) -> Self {
        signature(returns.into(), parameters.into_iter().collect(), true, false)
    }

    /// A function whose parameters are not told, as in C's `int ()`.
    pub fn unprototyped_function(returns: impl Into<Option<TypeId>>) -> Self {
        signature(returns.into(), Vec::new(), false, true)
    }

    /// A struct whose members are not told, or not yet.
    pub fn opaque(name: impl Into<String>) -> Self {
        Shape::Opaque { name: name.into(), members: Vec::new(), union: false }.into_type()
    }

    /// A struct of `size` bytes. Its name may be empty.
    pub fn structure(name: impl Into<String>, size: u64, members: impl IntoIterator<Item = Member>) -> Self {
        Shape::Struct { name: name.into(), size, members: members.into_iter().collect(), class: false }.into_type()
    }

    /// A [`structure`](Self::structure) that the source calls a class.
    pub fn class(name: impl Into<String>, size: u64, members: impl IntoIterator<Item = Member>) -> Self {
        Shape::Struct { name: name.into(), size, members: members.into_iter().collect(), class: true }.into_type()
    }

    /// A union of `size` bytes. Its name may be empty.
    pub fn union(name: impl Into<String>, size: u64, members: impl IntoIterator<Item = Member>) -> Self {
        Shape::Union { name: name.into(), size, members: members.into_iter().collect() }.into_type()
    }

    /// One of several variants, as an integer or an enum within it says. It needs no `tag` if it has only one.
    pub fn tagged_union(
        name: impl Into<String>,
        size: u64,
        tag: impl Into<Option<Member>>,
        variants: impl IntoIterator<Item = Variant>,
    ) -> Self {
        let (tag, variants) = (tag.into().map(Box::new), variants.into_iter().collect());
        Shape::TaggedUnion { name: name.into(), size, tag, variants, members: Vec::new() }.into_type()
    }

    /// A pointer-sized type of which only the name is told, such as that of C++'s `nullptr`.
    pub fn unspecified(name: impl Into<String>) -> Self {
        Shape::Unspecified { name: name.into() }.into_type()
    }

    /// No value's type, but a name for types and definitions to be [`within`](Self::within). It may be empty.
    pub fn namespace(name: impl Into<String>) -> Self {
        Shape::Namespace { name: name.into(), inline: false }.into_type()
    }

    /// A [`namespace`](Self::namespace) whose names are also those of the one around it.
    pub fn inline_namespace(name: impl Into<String>) -> Self {
        Shape::Namespace { name: name.into(), inline: true }.into_type()
    }

    /// No value's type. It makes a type, or all the names of a namespace, known in the namespace that it is within.
    pub fn using(of: TypeId) -> Self {
        Shape::Using { of }.into_type()
    }

    /// Puts it in a namespace, a struct or a union.
    pub fn within(self, holder: TypeId) -> Self {
        Self { within: Some(holder), ..self }
    }

    /// Says where the source declares it.
    pub fn declared_at(self, file: impl Into<String>, line: u32) -> Self {
        Self { declared: Some(Box::new(Position { file: file.into(), line, column: 0 })), ..self }
    }

    /// Gives an alignment that does not follow from its parts.
    pub fn align(self, align: u32) -> Self {
        Self { align: Some(align), ..self }
    }

    /// Says which type the next generic parameter of a struct or a union stands for.
    pub fn generic(mut self, name: impl Into<String>, ty: impl Into<Option<TypeId>>) -> Self {
        self.generics.push(Generic { name: name.into(), ty: ty.into(), value: None });
        self
    }

    /// Says which value the next generic parameter of a struct or a union stands for.
    pub fn generic_value(mut self, name: impl Into<String>, ty: TypeId, value: i64) -> Self {
        self.generics.push(Generic { name: name.into(), ty: Some(ty), value: Some(value) });
        self
    }

    /// Says whether calls pass a struct or a union as C would, and not by a hidden reference.
    pub fn trivial(self, trivial: bool) -> Self {
        Self { trivial: Some(trivial), ..self }
    }

    /// Says that a struct is the virtual table of `ty`. From it gdb learns what a Rust trait object holds.
    pub fn table_of(self, ty: TypeId) -> Self {
        Self { table_of: Some(ty), ..self }
    }

    /// Adds a member to a struct or a union of any kind, such as a method to a tagged one. Other types stay as they are.
    pub fn member(mut self, member: Member) -> Self {
        if let Some(members) = self.members_mut() {
            members.push(member);
        }
        self
    }

    /// Says that a function type is not called as the target's C functions are. Other types stay as they are.
    pub fn convention(mut self, stated: Convention) -> Self {
        if let Shape::Function { convention, .. } = &mut self.shape {
            *convention = Some(stated);
        }
        self
    }
}

fn enumerators<N: Into<String>>(values: impl IntoIterator<Item = (N, i64)>) -> Vec<Enumerator> {
    values.into_iter().map(|(name, value)| Enumerator { name: name.into(), value }).collect()
}

fn signature(returns: Option<TypeId>, parameters: Vec<TypeId>, variadic: bool, unprototyped: bool) -> Type {
    Shape::Function { returns, parameters, variadic, unprototyped, convention: None }.into_type()
}
