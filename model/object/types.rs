//! The source's types, for debuggers and for C headers.

use serde::{Deserialize, Serialize};

use super::encoding::Encoding;
use super::ids::{Id, TypeId};
use super::member::{Member, Variant};
use super::operation::Operation;
use super::position::Position;
use crate::model::error::{Error, Problem};
use crate::model::words::{is_default, spelled_as_json};

/// A type, for [`Object::add_type`](crate::Object::add_type). Where one may be absent, `None` is C's `void`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[must_use]
pub struct Type {
    // The shape refuses unknown keys.
    #[serde(flatten)]
    pub(crate) shape: Shape,
    /// The namespace, struct or union that holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) within: Option<TypeId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) declared: Option<Box<Position>>,
    /// Its alignment, if that does not follow from its parts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) align: Option<u32>,
    /// Of a struct or a union: what its generic parameters stand for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) generics: Vec<Generic>,
    /// Of a struct or a union: whether calls pass it as C would, and not by a hidden reference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trivial: Option<bool>,
    /// Of a struct that is a virtual table: the type whose table it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) table_of: Option<TypeId>,
}

/// A type. Where one may be absent, that means `void`, and an empty name means none.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Shape {
    Base {
        name: String,
        encoding: Encoding,
        size: u8,
    },
    Pointer {
        #[serde(default, skip_serializing_if = "is_default")]
        name: String,
        to: Option<TypeId>,
    },
    Reference {
        to: TypeId,
        /// Whether it is C++'s `&&`.
        #[serde(default, skip_serializing_if = "is_default")]
        rvalue: bool,
    },
    /// A pointer to a field or a method of `class`.
    MemberPointer {
        class: TypeId,
        to: TypeId,
        size: u8,
    },
    /// A pointer to the first element, and then the number of elements, of a pointer's size.
    Slice {
        name: String,
        of: TypeId,
        /// Whether the elements are the code units of a string.
        #[serde(default, skip_serializing_if = "is_default")]
        text: bool,
    },
    Const {
        of: Option<TypeId>,
    },
    Volatile {
        of: Option<TypeId>,
    },
    Restrict {
        of: Option<TypeId>,
    },
    Atomic {
        of: Option<TypeId>,
    },
    Typedef {
        name: String,
        of: Option<TypeId>,
    },
    Array {
        of: TypeId,
        count: Option<u64>,
        /// In place of `count`, for an array whose length is known only as the program runs.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        length: Option<Length>,
        /// The index of the first element.
        #[serde(default, skip_serializing_if = "is_default")]
        first: i64,
    },
    /// What a SIMD register holds. Its size is rounded up to a power of two.
    Vector {
        of: TypeId,
        count: u32,
    },
    Enum {
        #[serde(default)]
        name: String,
        /// The integer type that holds the value.
        of: TypeId,
        values: Vec<Enumerator>,
        /// Whether its values are named through it, as those of C++'s `enum class` are.
        #[serde(default, skip_serializing_if = "is_default")]
        scoped: bool,
    },
    Function {
        returns: Option<TypeId>,
        #[serde(default)]
        parameters: Vec<TypeId>,
        #[serde(default)]
        variadic: bool,
        /// Whether its parameters are not told, as in C's `int ()`.
        #[serde(default, skip_serializing_if = "is_default")]
        unprototyped: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        convention: Option<Convention>,
    },
    /// A struct whose fields are not told.
    Opaque {
        name: String,
        /// Those of its methods and statics that this object names.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        members: Vec<Member>,
        /// Whether it is a union.
        #[serde(default, skip_serializing_if = "is_default")]
        union: bool,
    },
    Struct {
        #[serde(default)]
        name: String,
        size: u64,
        members: Vec<Member>,
        /// Whether the source calls it a class.
        #[serde(default, skip_serializing_if = "is_default")]
        class: bool,
    },
    Union {
        #[serde(default)]
        name: String,
        size: u64,
        members: Vec<Member>,
    },
    /// One of several variants, as its tag says. It needs no tag if it has only one.
    TaggedUnion {
        name: String,
        size: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tag: Option<Box<Member>>,
        variants: Vec<Variant>,
        /// Its methods and statics, and the fields that all variants have.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        members: Vec<Member>,
    },
    /// A pointer-sized type of which only the name is told, such as that of C++'s `nullptr`.
    Unspecified {
        name: String,
    },
    /// No value's type, but a name for others to be `within`.
    Namespace {
        #[serde(default)]
        name: String,
        /// Whether its names are also those of the namespace around it.
        #[serde(default, skip_serializing_if = "is_default")]
        inline: bool,
    },
    /// No value's type. It makes a type, or all the names of a namespace, known in the namespace that it is `within`.
    Using {
        of: TypeId,
    },
}

/// How a debugger finds the length of an array.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Length {
    /// The variable that has this `id` holds the number of elements.
    Variable(u32),
    /// The variable that has this `id` holds the last index.
    LastIndex(u32),
    /// These operations compute the number of elements, in the frame of the function that has the array.
    Computed(Vec<Operation>),
}

/// A generic parameter, and the type that it stands for, or the value and its type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Generic {
    #[serde(default)]
    pub name: String,
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub ty: Option<TypeId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<i64>,
}

/// A way of calling a function that is not that of the target's C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Convention {
    /// Windows' for x86-64, on another system.
    Windows,
    /// System V's for x86-64, on Windows.
    SystemV,
    /// The compiler's own. A debugger does not call such a function.
    Private,
}

spelled_as_json!(Convention);

/// A named value of an enum. An unsigned type reads a negative one as its two's complement.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Enumerator {
    pub name: String,
    pub value: i64,
}

impl Shape {
    pub fn into_type(self) -> Type {
        let (within, declared, align, generics, trivial, table_of) = Default::default();
        Type { shape: self, within, declared, align, generics, trivial, table_of }
    }
}

impl TypeId {
    /// The type at this index of whichever object it is given to, as in JSON.
    pub(crate) fn at(index: usize) -> Self {
        Self(Id::from(index as u32))
    }
}

impl Type {
    /// Empty if it has none.
    pub(crate) fn name(&self) -> &str {
        match &self.shape {
            Shape::Base { name, .. }
            | Shape::Pointer { name, .. }
            | Shape::Slice { name, .. }
            | Shape::Typedef { name, .. }
            | Shape::Enum { name, .. }
            | Shape::Opaque { name, .. }
            | Shape::Struct { name, .. }
            | Shape::Union { name, .. }
            | Shape::TaggedUnion { name, .. }
            | Shape::Unspecified { name }
            | Shape::Namespace { name, .. } => name,
            _ => "",
        }
    }

    /// `None` unless it is a struct or a union of some kind.
    pub(crate) fn members(&self) -> Option<&[Member]> {
        match &self.shape {
            Shape::Opaque { members, .. }
            | Shape::Struct { members, .. }
            | Shape::Union { members, .. }
            | Shape::TaggedUnion { members, .. } => Some(members),
            _ => None,
        }
    }

    pub(crate) fn members_mut(&mut self) -> Option<&mut Vec<Member>> {
        match &mut self.shape {
            Shape::Opaque { members, .. }
            | Shape::Struct { members, .. }
            | Shape::Union { members, .. }
            | Shape::TaggedUnion { members, .. } => Some(members),
            _ => None,
        }
    }

    /// Its members, with a tagged union's tag and the fields of its variants.
    pub(crate) fn all_members(&self) -> impl Iterator<Item = &Member> {
        let (tag, variants) = match &self.shape {
            Shape::TaggedUnion { tag, variants, .. } => (tag.as_deref(), &variants[..]),
            _ => (None, &[][..]),
        };
        self.members().into_iter().flatten().chain(tag).chain(variants.iter().flat_map(|variant| &variant.fields))
    }

    pub(crate) fn is_namespace(&self) -> bool {
        matches!(self.shape, Shape::Namespace { .. })
    }

    /// The types that this one is made of, or points to.
    pub(crate) fn parts(&self) -> Vec<TypeId> {
        match &self.shape {
            Shape::Base { .. } | Shape::Unspecified { .. } | Shape::Namespace { .. } => Vec::new(),
            Shape::Pointer { to: of, .. }
            | Shape::Const { of }
            | Shape::Volatile { of }
            | Shape::Restrict { of }
            | Shape::Atomic { of }
            | Shape::Typedef { of, .. } => of.iter().copied().collect(),
            Shape::Reference { to: of, .. }
            | Shape::Slice { of, .. }
            | Shape::Array { of, .. }
            | Shape::Vector { of, .. }
            | Shape::Enum { of, .. }
            | Shape::Using { of } => vec![*of],
            Shape::MemberPointer { class, to, .. } => vec![*class, *to],
            Shape::Function { returns, parameters, .. } => returns.iter().chain(parameters).copied().collect(),
            Shape::Opaque { .. } | Shape::Struct { .. } | Shape::Union { .. } | Shape::TaggedUnion { .. } => {
                self.all_members().filter(|member| member.is_held()).map(|member| member.ty).collect()
            }
        }
    }

    /// Every type that this one names.
    pub(crate) fn mentions(&self) -> impl Iterator<Item = TypeId> {
        let declared = self.all_members().filter(|member| !member.is_held()).map(|member| member.ty);
        let others = [self.within, self.table_of].into_iter().chain(self.generics.iter().map(|generic| generic.ty));
        self.parts().into_iter().chain(declared).chain(others.flatten())
    }

    pub(super) fn error(&self, index: usize, problem: impl Into<Problem>) -> Error {
        Error::record(format!("types[{index}] {}", self.name().escape_debug()).trim_end(), problem)
    }
}

/// The alignment that suits any C type of this size.
pub(super) fn natural_align(size: u64) -> u64 {
    size.min(16).next_power_of_two()
}
