//! C's declarators, which read from the name outward.

use std::borrow::Cow;

use crate::model::c_types::{CType, CTypes, Function, Qualifiers, Ty};

pub struct Speller<'s> {
    pub types: &'s CTypes,
    /// What a typedef, an enum or a record is called. A typedef that is given no name is looked through.
    pub name_of: &'s dyn Fn(Ty) -> Option<Cow<'s, str>>,
    pub may_name_parameter: &'s dyn Fn(&str) -> bool,
}

impl Speller<'_> {
    /// Spells a declaration of `name` with type `ty`. With an empty name, it spells the type alone.
    pub fn declare(&self, mut ty: Ty, name: &str) -> String {
        let (mut declarator, mut qualifiers) = (name.to_owned(), Qualifiers::empty());
        let bound =
            |declarator: String| if declarator.starts_with('*') { format!("({declarator})") } else { declarator };
        let base = loop {
            match &self.types[ty] {
                CType::Qualified(more, of) => {
                    (qualifiers, ty) = (qualifiers | *more, *of);
                    if more.contains(Qualifiers::ATOMIC) {
                        break format!("_Atomic({})", self.declare(ty, "")).into();
                    }
                }
                CType::Pointer(to) => {
                    declarator = format!("*{}{declarator}", words(qualifiers)).trim_end().to_owned();
                    (qualifiers, ty) = (Qualifiers::empty(), *to);
                }
                CType::Array(of, count) => {
                    let count = count.map(|count| count.to_string()).unwrap_or_default();
                    (declarator, ty) = (format!("{}[{count}]", bound(declarator)), *of);
                }
                CType::Function(function) => {
                    declarator = format!("{}({})", bound(declarator), self.parameters(function));
                    declarator.extend(function.convention.other().map(|number| format!(" <convention {number}>")));
                    (qualifiers, ty) = (Qualifiers::empty(), function.returns);
                }
                CType::Void => break "void".into(),
                CType::Scalar(scalar) => break scalar.spelling.into(),
                CType::Foreign(description, parts) => {
                    let parts: String = parts.iter().map(|&part| format!(" {}", self.declare(part, ""))).collect();
                    break format!("<{description}{parts}>").into();
                }
                CType::Typedef(typedef) => match (self.name_of)(ty) {
                    Some(name) => break name,
                    None => ty = typedef.of,
                },
                CType::Enum(_) | CType::Record(_) => break (self.name_of)(ty).unwrap_or_default(),
            }
        };
        format!("{}{base} {declarator}", words(qualifiers)).trim_end().to_owned()
    }

    /// The declaration of an export, up to its semicolon.
    pub fn export(&self, ty: Ty, name: &str, is_thread_local: bool) -> String {
        let storage = match self.types[ty] {
            CType::Function(_) => "",
            _ if is_thread_local => "extern _Thread_local ",
            _ => "extern ",
        };
        format!("{storage}{};", self.declare(ty, name))
    }

    fn parameters(&self, function: &Function) -> String {
        let mut seen = foldhash::HashSet::default();
        let each = function.parameters.iter().map(|(name, ty)| {
            self.declare(*ty, if (self.may_name_parameter)(name) && seen.insert(name) { name } else { "" })
        });
        match (each.collect::<Vec<_>>().join(", "), function.is_variadic) {
            (list, false) if list.is_empty() => "void".into(),
            (list, true) if !list.is_empty() => list + ", ...",
            (list, _) => list,
        }
    }
}

fn words(qualifiers: Qualifiers) -> String {
    // C++ has no `restrict`, and the compilers of both languages have this spelling.
    let all =
        [(Qualifiers::CONST, "const "), (Qualifiers::VOLATILE, "volatile "), (Qualifiers::RESTRICT, "__restrict ")];
    all.into_iter().filter(|&(qualifier, _)| qualifiers.contains(qualifier)).map(|(_, word)| word).collect()
}
