//! What a struct, a class or a union declares, and the variants of a tagged union.

use serde::{Deserialize, Serialize};

use super::ids::TypeId;
use crate::model::words::is_default;

/// A field, a base, a method or a static of a struct or a union.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Member {
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) kind: MemberKind,
    #[serde(default)]
    pub(crate) name: String,
    #[serde(rename = "type")]
    pub(crate) ty: TypeId,
    /// In bytes, from the start of what holds it.
    #[serde(default)]
    pub(crate) offset: u64,
    /// Of a bit-field: how many bits lie below it, from `offset` on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) bit_offset: u32,
    /// Of a bit-field: how many bits it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) bits: Option<u32>,
    /// Its alignment, if that is not its type's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) align: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) access: Access,
    /// Whether the compiler made it up, as it does the pointer to a virtual table.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) artificial: bool,
    /// Of a method or a static: its mangled name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) linkage_name: Option<String>,
    /// Of a virtual method: its index in the virtual table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) slot: Option<u32>,
    /// Of a static that is a constant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) value: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum MemberKind {
    /// A part of each value.
    #[default]
    Field,
    /// A type that this one inherits from.
    Base,
    /// A base whose own offset lies in the virtual table, `offset` bytes below where the object points.
    VirtualBase,
    /// A function whose first parameter is the object, which calls pass without naming it.
    Method,
    /// A method that is called through the virtual table.
    VirtualMethod,
    /// A variable or a function that belongs to the type, and to no value of it.
    Static,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Access {
    #[default]
    Public,
    Protected,
    Private,
}

impl Member {
    /// A field that lies `offset` bytes into what holds it. Its name may be empty.
    pub fn new(name: impl Into<String>, ty: TypeId, offset: u64) -> Self {
        Self {
            kind: MemberKind::Field,
            name: name.into(),
            ty,
            offset,
            bit_offset: 0,
            bits: None,
            align: None,
            access: Access::Public,
            artificial: false,
            linkage_name: None,
            slot: None,
            value: None,
        }
    }

    /// A type that this one inherits from, which lies `offset` bytes into it.
    pub fn base(ty: TypeId, offset: u64) -> Self {
        Self { kind: MemberKind::Base, ..Self::new("", ty, offset) }
    }

    /// A base whose offset lies in the virtual table, `below` bytes under the address that the object's first word
    /// holds.
    pub fn virtual_base(ty: TypeId, below: u64) -> Self {
        Self { kind: MemberKind::VirtualBase, ..Self::new("", ty, below) }
    }

    /// A method, by a [function type](crate::Type::function) whose first parameter points to the object.
    pub fn method(name: impl Into<String>, ty: TypeId) -> Self {
        Self { kind: MemberKind::Method, ..Self::new(name, ty, 0) }
    }

    /// A method that is called through this slot of the virtual table.
    pub fn virtual_method(name: impl Into<String>, ty: TypeId, slot: u32) -> Self {
        Self { kind: MemberKind::VirtualMethod, slot: Some(slot), ..Self::new(name, ty, 0) }
    }

    /// A variable or a function that belongs to the type, and to no value of it.
    pub fn static_member(name: impl Into<String>, ty: TypeId) -> Self {
        Self { kind: MemberKind::Static, ..Self::new(name, ty, 0) }
    }

    /// A static whose value is known.
    pub fn constant(name: impl Into<String>, ty: TypeId, value: i64) -> Self {
        Self { value: Some(value), ..Self::static_member(name, ty) }
    }

    /// Makes it a field of `bits` bits, with `bit_offset` bits below it from its offset on.
    pub fn bit_field(self, bit_offset: u32, bits: u32) -> Self {
        Self { bit_offset, bits: Some(bits), ..self }
    }

    /// Gives a field another alignment than its type's.
    pub fn align(self, align: u32) -> Self {
        Self { align: Some(align), ..self }
    }

    /// Gives the mangled name of a method or a static, by which a debugger finds it in another object.
    pub fn linkage_name(self, name: impl Into<String>) -> Self {
        Self { linkage_name: Some(name.into()), ..self }
    }

    /// Says that the compiler made it up, as it does the pointer to a virtual table.
    pub fn artificial(self) -> Self {
        Self { artificial: true, ..self }
    }

    /// Makes it protected.
    pub fn protected(self) -> Self {
        Self { access: Access::Protected, ..self }
    }

    /// Makes it private.
    pub fn private(self) -> Self {
        Self { access: Access::Private, ..self }
    }

    /// Whether its bytes are among those of each value.
    pub(crate) fn is_held(&self) -> bool {
        matches!(self.kind, MemberKind::Field | MemberKind::Base | MemberKind::VirtualBase)
    }
}

/// One of the forms that a [tagged union](crate::Type::tagged_union) takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Variant {
    pub(crate) name: String,
    /// The tag's value. The variant that has none is taken for every value that no other has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) value: Option<i64>,
    /// Their offsets count from the start of the union.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) fields: Vec<Member>,
}

impl Variant {
    /// The form that the union has when its tag has `value`, with fields whose offsets count from the union's start.
    ///
    /// The variant with `None` is taken for every value that no other has. That states a *niche*: a tag which lies in
    /// one of this variant's own fields, and uses values that the field cannot have.
    pub fn new(
        name: impl Into<String>,
        value: impl Into<Option<i64>>,
        fields: impl IntoIterator<Item = Member>,
    ) -> Self {
        Self { name: name.into(), value: value.into(), fields: fields.into_iter().collect() }
    }
}
