//! Neutral types as type records. Each is written when something first needs it.
//!
//! A record may name only earlier ones. Every circle of types passes through a struct, which others name by a forward
//! reference; its definition waits in a queue. CodeView has no record for a typedef: a variable has the type beneath,
//! and an `S_UDT` symbol gives that the name.

use foldhash::HashMap;

use super::names::Names;
use super::output::Output;
use super::table::Table;
use crate::codeview::flags::modifier::{CONST, VOLATILE};
use crate::codeview::flags::pointer::{self, Mode};
use crate::codeview::kinds::*;
use crate::codeview::record::{MAX_RECORD, Put};
use crate::codeview::scalars::Scalars;
use crate::codeview::simple;
use crate::model::object::Object;
use crate::model::object::encoding::Encoding;
use crate::model::object::ids::TypeId;
use crate::model::object::kept::Kept;
use crate::model::object::layout::Layout;
use crate::model::object::member::{Member, MemberKind};
use crate::model::object::types::Shape;
use crate::model::target::Arch;

/// A qualifier beside those of `LF_MODIFIER`. Only a pointer's record can say it.
const RESTRICT: u16 = 8;

#[derive(Clone, Copy)]
struct Lowered {
    index: u32,
    /// The type beneath its typedefs and qualifiers. `None` is `void`.
    core: Option<TypeId>,
    qualifiers: u16,
}

pub struct Types<'a> {
    pub(super) object: &'a Object,
    pub(super) kept: &'a Kept,
    pub table: Table,
    pub names: Names<'a>,
    /// The folder from which the paths of declarations start.
    pub directory: &'a str,
    lowered: Vec<Option<Lowered>>,
    /// The record that defines each struct and union, where that is written.
    pub(super) definitions: HashMap<usize, u32>,
    /// The types that are in use, and have no `S_UDT` yet.
    pub(super) due: Vec<usize>,
    pub scalars: Scalars,
}

impl<'a> Types<'a> {
    pub fn new(object: &'a Object, kept: &'a Kept) -> Self {
        let (table, directory, definitions, due, scalars) = Default::default();
        let (names, lowered) = (Names::new(object), vec![None; object.types.len()]);
        Self { object, kept, table, names, directory, lowered, definitions, due, scalars }
    }

    /// The index by which another type names this one.
    pub fn index(&mut self, ty: impl Into<Option<TypeId>>) -> u32 {
        self.lowered(ty.into()).index
    }

    /// The index by which a symbol names a type: for a struct, that of its definition.
    pub fn complete(&mut self, ty: TypeId) -> u32 {
        let Lowered { index, core, qualifiers } = self.lowered(Some(ty));
        core.and_then(|core| self.definition(core.index())).map_or(index, |own| self.modifier(own, qualifiers))
    }

    pub(super) fn core(&mut self, ty: TypeId) -> Option<TypeId> {
        self.lowered(Some(ty)).core
    }

    /// Defines the structs that are in use, and writes the symbols that name types.
    pub fn finish(&mut self, out: &mut Output) {
        while let Some(index) = self.due.pop() {
            let (object, ty) = (self.object, &self.object.types[index]);
            let named = if let Shape::Using { of } = ty.shape { of } else { TypeId::at(index) };
            let own = self.names.own(named.index());
            if object.types[named.index()].is_namespace() {
                // The symbol cannot say into which namespace the names come.
                if ty.within.is_none() {
                    out.record(S_UNAMESPACE, |out| out.name(&self.names.of_type(named.index())));
                }
                continue;
            }
            let complete = self.complete(named);
            if !own.starts_with("<unnamed") {
                out.record(S_UDT, |out| out.u32(complete).name(&self.names.qualified(ty.within, &own)));
            }
            self.constants(index, out);
        }
    }

    fn lowered(&mut self, ty: Option<TypeId>) -> Lowered {
        let Some(ty) = ty else { return Lowered { index: simple::VOID, core: None, qualifiers: 0 } };
        // Types nest to any depth, so this keeps a stack of its own. The flag says that a type's parts are done.
        let mut stack = Vec::new();
        loop {
            if let Some(lowered) = self.lowered[ty.index()] {
                return lowered;
            }
            let (id, is_ready) = stack.pop().unwrap_or((ty, false));
            let own = &self.object.types[id.index()];
            if self.lowered[id.index()].is_some() {
                continue;
            } else if is_ready || own.members().is_some() {
                self.lowered[id.index()] = Some(self.lower(id));
            } else {
                stack.push((id, true));
                stack.extend(own.parts().into_iter().map(|part| (part, false)));
            }
        }
    }

    /// Lowers a type whose parts are lowered.
    fn lower(&mut self, id: TypeId) -> Lowered {
        let object = self.object;
        let (ty, size) = (&object.types[id.index()], object.layouts.get(id).size().unwrap_or(0));
        let index = match ty.shape {
            Shape::Const { of } => return self.qualified(of, CONST),
            Shape::Volatile { of } => return self.qualified(of, VOLATILE),
            Shape::Restrict { of } => return self.qualified(of, RESTRICT),
            Shape::Atomic { of } => return self.lowered(of),
            Shape::Typedef { of, .. } => {
                self.due.push(id.index());
                return self.lowered(of);
            }
            Shape::Base { encoding, size, .. } => self.base(id.index(), encoding, size),
            Shape::Pointer { .. } | Shape::Reference { .. } => self.qualified_pointer(id, 0).unwrap_or(T_NOTYPE),
            Shape::MemberPointer { class, to, size } => self.member_pointer(class, to, size),
            Shape::Slice { of, text, .. } => self.slice(id.index(), of, text),
            Shape::Array { of, .. } | Shape::Vector { of, .. } => {
                let element = self.index(of);
                self.array(element, size)
            }
            Shape::Enum { of, ref values, .. } => self.enumeration(id.index(), of, values),
            Shape::Function { returns, ref parameters, variadic, .. } => self.procedure(returns, parameters, variadic),
            Shape::Opaque { .. } | Shape::Struct { .. } | Shape::Union { .. } | Shape::TaggedUnion { .. } => {
                self.forward(id.index())
            }
            Shape::Unspecified { ref name } if name.contains("nullptr") => simple::NULLPTR,
            Shape::Unspecified { .. } => simple::POINTER | simple::VOID,
            Shape::Using { .. } => {
                self.due.push(id.index());
                T_NOTYPE
            }
            Shape::Namespace { .. } => T_NOTYPE,
        };
        Lowered { index, core: Some(id), qualifiers: 0 }
    }

    fn base(&mut self, index: usize, encoding: Encoding, size: u8) -> u32 {
        let name = self.object.types[index].name();
        // x87's number is padded to 16 bytes, which no simple type is.
        if (self.object.arch(), encoding, name) == (Arch::X86_64, Encoding::Float, "long double") && size >= 10 {
            return self.wrapper(name, size.into(), &[("value", simple::FLOAT80, 0)]);
        }
        let Some(number) = simple::number(name, encoding, size) else { return self.bytes(name, size) };
        // A language's own name for a number, such as `i32`, is a typedef.
        if !name.contains(' ') && !simple::NUMBERS.iter().any(|row| row.1 == name) && name != "unsigned" {
            self.due.push(index);
        }
        number
    }

    /// Stands for a type that CodeView lacks, and shows its bytes.
    pub(super) fn bytes(&mut self, name: &str, size: u8) -> u32 {
        let bytes = (size > 0).then(|| ("bytes", self.array(simple::BYTE, size.into()), 0));
        self.wrapper(name, size.into(), bytes.as_slice())
    }

    fn array(&mut self, element: u32, size: u64) -> u32 {
        self.table.add(LF_ARRAY, |out| out.u32(element).u32(simple::SIZE).unsigned(size).name(""))
    }

    fn slice(&mut self, index: usize, of: TypeId, is_text: bool) -> u32 {
        let element = match self.object.layouts.get(of) {
            Layout::Base(_, 1) if is_text => Some(simple::CHAR),
            Layout::Base(_, size) if is_text => simple::number("", Encoding::Unicode, size),
            _ => None,
        };
        let element = element.unwrap_or_else(|| self.index(of));
        let (name, pointer) = (self.names.of_type(index), self.pointer(element, Mode::Pointer, 0));
        self.wrapper(&name, 16, &[("data_ptr", pointer, 0), ("length", simple::SIZE, 8)])
    }

    fn qualified(&mut self, of: Option<TypeId>, qualifier: u16) -> Lowered {
        let Lowered { core, qualifiers, .. } = self.lowered(of);
        let (bare, qualifiers) = (self.index(core), qualifiers | qualifier);
        let index = match core {
            Some(core) if self.object.layouts.get(core) == Layout::Function => bare,
            Some(core) if let Some(pointer) = self.qualified_pointer(core, qualifiers) => pointer,
            _ => self.modifier(bare, qualifiers),
        };
        Lowered { index, core, qualifiers }
    }

    fn modifier(&mut self, bare: u32, qualifiers: u16) -> u32 {
        match qualifiers & !RESTRICT {
            0 => bare,
            qualifiers => self.table.add(LF_MODIFIER, |out| out.u32(bare).u16(qualifiers)),
        }
    }

    /// `None` unless the type is a pointer or a reference, whose own record holds its qualifiers.
    fn qualified_pointer(&mut self, ty: TypeId, qualifiers: u16) -> Option<u32> {
        let (to, mode) = match self.object.types[ty.index()].shape {
            Shape::Pointer { to, .. } => (to, Mode::Pointer),
            Shape::Reference { to, rvalue } => (Some(to), if rvalue { Mode::RvalueReference } else { Mode::Reference }),
            _ => return None,
        };
        let to = self.index(to);
        Some(self.pointer(to, mode, qualifiers))
    }

    /// No reference can refer to another.
    pub fn can_refer_to(&mut self, ty: TypeId) -> bool {
        self.core(ty).is_some_and(|core| !matches!(self.object.types[core.index()].shape, Shape::Reference { .. }))
    }

    pub fn reference_to(&mut self, ty: TypeId) -> u32 {
        let to = self.index(ty);
        self.pointer(to, Mode::Reference, 0)
    }

    fn pointer(&mut self, to: u32, mode: Mode, qualifiers: u16) -> u32 {
        if to <= 0xff && mode == Mode::Pointer && qualifiers == 0 {
            return simple::POINTER | to;
        }
        let flags = [(VOLATILE, pointer::VOLATILE), (CONST, pointer::CONST), (RESTRICT, pointer::RESTRICT)];
        let flags: u32 = flags.into_iter().filter(|(own, _)| qualifiers & own != 0).map(|(_, flag)| flag).sum();
        self.table.add(LF_POINTER, |out| out.u32(to).u32(pointer::attributes(mode, 8) | flags))
    }

    /// The size tells which of Microsoft's representations it has (`CV_pmtype_e`).
    fn member_pointer(&mut self, class: TypeId, to: TypeId, size: u8) -> u32 {
        let object = self.object;
        let class = self.core(class).filter(|class| object.types[class.index()].members().is_some());
        let method = self.core(to).filter(|&to| object.layouts.get(to) == Layout::Function);
        let (mode, representation) = match (class, method, size) {
            (Some(_), None, 4) => (Mode::Field, 1),
            (Some(_), None, 8) => (Mode::Field, 3),
            (Some(_), None, 12) => (Mode::Field, 4),
            (Some(_), Some(_), 8) => (Mode::Method, 5),
            (Some(_), Some(_), 16) => (Mode::Method, 6),
            (Some(_), Some(_), 24) => (Mode::Method, 8),
            _ => return self.bytes(&format!("<member-pointer-{size}>"), size),
        };
        let method = class.zip(method).and_then(|(class, method)| self.method(class, method, true));
        let (to, class) = (method.unwrap_or_else(|| self.index(to)), self.index(class));
        self.table
            .add(LF_POINTER, |out| out.u32(to).u32(pointer::attributes(mode, size)).u32(class).u16(representation))
    }

    pub fn procedure(&mut self, returns: Option<TypeId>, parameters: &[TypeId], variadic: bool) -> u32 {
        let (returns, (count, list)) = (self.index(returns), self.arguments(parameters, variadic));
        self.table.add(LF_PROCEDURE, |out| out.u32(returns).u16(0).u16(count).u32(list))
    }

    /// The type of a function of `class`, which with `has_this` takes the object first. `None` if `ty` is no function.
    pub(super) fn method(&mut self, class: TypeId, ty: TypeId, has_this: bool) -> Option<u32> {
        let (object, ty) = (self.object, self.core(ty)?);
        let Shape::Function { returns, ref parameters, variadic, .. } = object.types[ty.index()].shape else {
            return None;
        };
        let (this, rest) = match parameters.split_first() {
            Some((&this, rest)) if has_this => (self.index(this), rest),
            _ => (T_NOTYPE, &parameters[..]),
        };
        let (returns, class, (count, list)) = (self.index(returns), self.index(class), self.arguments(rest, variadic));
        Some(
            self.table
                .add(LF_MFUNCTION, |out| out.u32(returns).u32(class).u32(this).u16(0).u16(count).u32(list).u32(0)),
        )
    }

    /// A list that ends with no type is variadic. So is one whose parameters do not fit in a record.
    fn arguments(&mut self, parameters: &[TypeId], variadic: bool) -> (u16, u32) {
        const MOST: usize = MAX_RECORD / 4 - 3;
        let mut list: Vec<_> = parameters.iter().take(MOST).map(|&each| self.index(each)).collect();
        list.extend((variadic || parameters.len() > MOST).then_some(T_NOTYPE));
        let count = list.len() as u16;
        (count, self.table.add(LF_ARGLIST, |out| list.iter().fold(out.u32(count.into()), |out, &each| out.u32(each))))
    }

    /// The *id* by which procedures and inlined calls name a function. One that is a `member` has that one's type.
    pub fn function(&mut self, function: &Function<'_>) -> u32 {
        let Function { name, within, member, returns, ref parameters, variadic } = *function;
        if let Some((class, number)) = within.zip(member)
            && let Some(members) = self.object.types[class.index()].members()
            && let Some(&Member { ty, kind, .. }) = members.get(number as usize)
            && let Some(ty) = self.method(class, ty, kind != MemberKind::Static)
        {
            let class = self.index(class);
            return self.table.add(LF_MFUNC_ID, |out| out.u32(class).u32(ty).name(name));
        }
        let scope = within.map_or(T_NOTYPE, |holder| self.table.string(&self.names.of_type(holder.index())));
        let ty = self.procedure(returns, parameters, variadic);
        self.table.add(LF_FUNC_ID, |out| out.u32(scope).u32(ty).name(name))
    }
}

/// What a definition or an inlined call says of its function.
pub struct Function<'f> {
    pub name: &'f str,
    pub within: Option<TypeId>,
    pub member: Option<u32>,
    pub returns: Option<TypeId>,
    pub parameters: Vec<TypeId>,
    pub variadic: bool,
}
