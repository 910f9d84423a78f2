//! The types that a library's exports reach, in C's terms, whichever language made them.
//!
//! Each compilation unit has its own copy of a type. Cycles pass only through a record's members: any other type is
//! made of earlier types, and is small enough to walk by recursion.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

/// Empty for what has no name.
pub type Name = Arc<str>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty(u32);

impl Ty {
    pub const VOID: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The descriptions of a `CType::Foreign` whose own DWARF could not be read.
pub const IN_ANOTHER_FILE: &str = "a type in another file";
pub const TOO_LARGE: &str = "a type too large to spell";

#[derive(Debug)]
pub enum CType {
    Void,
    Scalar(Scalar),
    Pointer(Ty),
    /// A qualified type. The inner type is never an array (its elements take the qualifiers), nor another `Qualified`.
    Qualified(Qualifiers, Ty),
    Array(Ty, Option<u64>),
    Function(Box<Function>),
    Typedef(Box<Typedef>),
    Enum(Box<Enum>),
    Record(Box<Record>),
    /// What C cannot state, with a description and the types that it is made of.
    Foreign(Name, Box<[Ty]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    /// C's keywords, or a standard typedef.
    pub spelling: &'static str,
    pub class: Class,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Signed,
    Unsigned,
    Boolean,
    Float,
    /// `__float128`, as distinct from a `long double` of the same size.
    Quad,
    Complex,
}

impl Scalar {
    pub fn is_integer(self) -> bool {
        !matches!(self.class, Class::Float | Class::Quad | Class::Complex)
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Qualifiers: u8 {
        const CONST = 1;
        const VOLATILE = 2;
        const RESTRICT = 4;
        const ATOMIC = 8;
    }
}

#[derive(Debug)]
pub struct Function {
    pub returns: Ty,
    pub parameters: Vec<(Name, Ty)>,
    /// Whether it takes `...`. With no parameters, this means C's unprototyped `()`.
    pub is_variadic: bool,
    pub convention: Convention,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    C,
    /// Assumed to be C's, though the compiler offers other conventions and nothing rules them out.
    Unstated,
    /// Another convention, by its `DW_CC_*` number.
    Other(u8),
}

impl Convention {
    pub fn other(self) -> Option<u8> {
        if let Self::Other(number) = self { Some(number) } else { None }
    }
}

/// How the source declares a type.
#[derive(Clone, Debug)]
pub struct Label {
    pub name: Name,
    /// The namespaces and classes around it.
    pub scope: Name,
    /// The line of the declaration, which tells apart unnamed types of the same shape.
    pub line: u64,
    /// Whether a header of the C library or of the compiler declares it.
    pub is_system: bool,
    /// Whether a file of the library's own declares it, other than those that were chosen as public. A record that
    /// clients hold by value is not private.
    pub is_private: bool,
}

impl Label {
    /// Whether it may be a name of the C library's: a system header declares it, outside any namespace.
    pub fn is_standard(&self) -> bool {
        self.is_system && self.scope.is_empty()
    }
}

#[derive(Debug)]
pub struct Typedef {
    pub label: Label,
    pub of: Ty,
    pub align: Option<u64>,
}

#[derive(Debug)]
pub struct Enum {
    pub label: Label,
    pub base: Scalar,
    /// Whether the enumerators' names lie within the enum's, and not beside it.
    pub is_scoped: bool,
    pub values: Vec<(Name, i128)>,
}

impl Enum {
    /// The name by which a client knows one of the enumerators.
    pub fn full_name(&self, enumerator: &str) -> String {
        let Label { scope, name, .. } = &self.label;
        if self.is_scoped { format!("{scope}{name}::{enumerator}") } else { format!("{scope}{enumerator}") }
    }
}

/// The value of a macro, with its type.
#[derive(Clone, Copy, Debug)]
pub struct Integer {
    pub value: i128,
    pub rank: Rank,
    pub is_signed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Int,
    Long,
    LongLong,
}

impl Rank {
    pub const ALL: [Self; 3] = [Self::Int, Self::Long, Self::LongLong];

    pub fn size(self, model: DataModel) -> u64 {
        match self {
            Self::Long if !model.is_windows => model.pointer,
            Self::Int | Self::Long => 4,
            Self::LongLong => 8,
        }
    }
}

#[derive(Debug)]
pub struct Record {
    pub label: Label,
    pub is_union: bool,
    /// `None` if the record is only declared.
    pub size: Option<u64>,
    pub align: Option<u64>,
    pub members: Vec<Member>,
    /// The virtual functions that it declares itself.
    pub virtuals: Vec<Virtual>,
    pub quirks: Quirks,
    /// If it is only declared: the definition that the library's other units agree on.
    pub defined_as: Option<Ty>,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Quirks: u8 {
        /// It has what no C struct has, such as a base class or variants.
        const FOREIGN = 1;
        /// As an argument or a result, it may not travel as a C struct does.
        const NOT_PASSED_AS_C = 2;
        const PACKED = 4;
        /// The DWARF only declares the record, though the library's code may have been compiled with its definition.
        const UNDESCRIBED = 8;
        /// It has a destructor, or a copy or move constructor, of its own. C++ passes such a class by its address.
        const NOT_TRIVIAL = 16;
    }
}

#[derive(Debug)]
pub struct Virtual {
    pub name: Name,
    /// Its index in the virtual table. No compiler gives a destructor's.
    pub slot: Option<u64>,
    /// `None` where the compiler does not say.
    pub is_pure: Option<bool>,
    pub ty: Ty,
}

#[derive(Debug)]
pub struct Member {
    pub name: Name,
    pub ty: Ty,
    /// From the record's start, in bits.
    pub offset: u64,
    /// How many bits it has, if it is a bit-field.
    pub width: Option<u64>,
    pub align: Option<u64>,
}

/// What a target's C compilers agree on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DataModel {
    pub pointer: u64,
    /// The alignment of a scalar of 8 or 12 bytes.
    pub wide_align: u64,
    /// Windows has a `long` of 4 bytes, and its own rules for bit-fields.
    pub is_windows: bool,
    pub char_is_signed: bool,
    pub has_float128: bool,
    pub processor: Processor,
}

/// On x86, a compiler has several calling conventions that pass even scalars differently. Elsewhere it has one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Processor {
    X86_64,
    I386,
    #[default]
    Other,
}

#[derive(Debug)]
pub struct CTypes {
    pub model: DataModel,
    all: Vec<CType>,
}

impl CTypes {
    pub fn new(model: DataModel) -> Self {
        Self { model, all: vec![CType::Void] }
    }

    pub fn add(&mut self, ty: CType) -> Ty {
        self.all.push(ty);
        Ty(self.all.len() as u32 - 1)
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.all.iter().filter_map(|ty| if let CType::Record(record) = ty { Some(&**record) } else { None })
    }

    /// Looks through typedefs and qualifiers.
    pub fn resolve(&self, mut ty: Ty) -> Ty {
        loop {
            ty = match &self[ty] {
                CType::Typedef(typedef) => typedef.of,
                CType::Qualified(_, of) => *of,
                _ => return ty,
            }
        }
    }

    /// How the source declares a typedef, an enum or a record.
    pub fn label(&self, ty: Ty) -> Option<&Label> {
        match &self[ty] {
            CType::Typedef(typedef) => Some(&typedef.label),
            CType::Enum(enumeration) => Some(&enumeration.label),
            CType::Record(record) => Some(&record.label),
            _ => None,
        }
    }

    /// Visits each type that `ty` is directly made of.
    pub fn each_part(&self, ty: Ty, mut visit: impl FnMut(Ty)) {
        match &self[ty] {
            CType::Void | CType::Scalar(_) | CType::Enum(_) => {}
            CType::Pointer(of) | CType::Qualified(_, of) | CType::Array(of, _) => visit(*of),
            CType::Typedef(typedef) => visit(typedef.of),
            CType::Function(function) => function.types().for_each(visit),
            CType::Record(record) => record.members.iter().for_each(|member| visit(member.ty)),
            CType::Foreign(_, parts) => parts.iter().copied().for_each(visit),
        }
    }
}

impl Default for CTypes {
    fn default() -> Self {
        Self::new(DataModel::default())
    }
}

impl Function {
    /// The result's type, then each parameter's.
    pub fn types(&self) -> impl Iterator<Item = Ty> {
        std::iter::once(self.returns).chain(self.parameters.iter().map(|&(_, ty)| ty))
    }
}

impl Record {
    pub fn keyword(&self) -> &'static str {
        if self.is_union { "union" } else { "struct" }
    }
}

impl Index<Ty> for CTypes {
    type Output = CType;

    fn index(&self, ty: Ty) -> &CType {
        &self.all[ty.index()]
    }
}

impl IndexMut<Ty> for CTypes {
    fn index_mut(&mut self, ty: Ty) -> &mut CType {
        &mut self.all[ty.index()]
    }
}
