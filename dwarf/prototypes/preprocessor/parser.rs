//! Reads the parts of a constant expression that are about types: casts, `sizeof`, `_Alignof` and `offsetof`.

use super::tokens::characters;
use crate::model::c_types::{Class, DataModel, Rank, Ty};

/// The type in a cast, or of what is measured.
#[derive(Clone, Copy)]
pub struct Operand {
    pub size: u64,
    /// `None` for what is no scalar, or is a pointer.
    pub class: Option<Class>,
    /// The type itself, if the debug information describes it.
    pub ty: Option<Ty>,
}

impl Operand {
    pub fn scalar(size: u64, class: Class) -> Self {
        Self { size, class: Some(class), ty: None }
    }

    fn of_size(size: u64) -> Self {
        Self { size, class: None, ty: None }
    }
}

/// What the names stand for that are no macros.
pub trait Declarations {
    fn enumerator(&mut self, name: &str) -> Option<i128>;
    fn type_named(&mut self, name: &str, is_tag: bool) -> Option<Operand>;
    /// The offset in bytes and the type of a record's member.
    fn member(&mut self, record: Ty, name: &str) -> Option<(u64, Operand)>;
}

pub struct Parser<'p> {
    pub rest: &'p [&'p str],
    pub declarations: &'p mut dyn Declarations,
    pub model: DataModel,
    pub depth: usize,
    /// Whether a condition rules this operand out, so that it may divide by zero.
    pub is_skipped: bool,
}

impl Parser<'_> {
    pub fn eat(&mut self, token: &str) -> bool {
        self.rest.first() == Some(&token) && self.rest.split_off_first().is_some()
    }

    pub fn expect(&mut self, tokens: &[&'static str]) -> Option<()> {
        self.rest.strip_prefix(tokens).map(|rest| self.rest = rest)
    }

    pub fn size(&self, rank: Rank) -> u64 {
        rank.size(self.model)
    }

    /// Takes a type's name and the token `end` after it, if they are next.
    pub fn type_before(&mut self, end: &str) -> Option<Operand> {
        const MOST_WORDS: usize = 8;
        let (words, rest) = self.rest.split_at(self.rest.iter().take(MOST_WORDS).position(|&token| token == end)?);
        let operand = self.type_of(words)?;
        self.rest = &rest[1..];
        Some(operand)
    }

    pub fn type_of(&mut self, words: &[&str]) -> Option<Operand> {
        let is_noise = |word: &str| matches!(word, "const" | "volatile" | "std" | "::");
        let words: Vec<_> = words.iter().copied().filter(|word| !is_noise(word)).collect();
        match words[..] {
            [first, .., "*"] if first != "(" => Some(Operand::of_size(self.model.pointer)),
            ["struct" | "union" | "enum", tag] => self.declarations.type_named(tag, true),
            [name] if self.declarations.enumerator(name).is_some() => None,
            // In C++, a tag is a type's name by itself.
            [name] => self
                .standard_type(&words)
                .or_else(|| self.declarations.type_named(name, false))
                .or_else(|| self.declarations.type_named(name, true)),
            _ => self.standard_type(&words),
        }
    }

    /// A type of C's keywords, or a standard typedef. DWARF has those only if the code uses them.
    fn standard_type(&self, words: &[&str]) -> Option<Operand> {
        let sign = |is_signed| if is_signed { Class::Signed } else { Class::Unsigned };
        let stated = sign(!words.contains(&"unsigned"));
        let sizes: Vec<_> = words.iter().copied().filter(|it| !matches!(*it, "signed" | "unsigned" | "int")).collect();
        let (size, class) = match sizes[..] {
            [] if !words.is_empty() => (4, stated),
            ["char"] if words.len() == 1 => (1, sign(self.model.char_is_signed)),
            ["char"] => (1, stated),
            ["short"] => (2, stated),
            ["long"] => (self.size(Rank::Long), stated),
            ["long", "long"] => (8, stated),
            ["_Bool" | "bool"] => (1, Class::Boolean),
            ["float"] => (4, Class::Float),
            ["double"] => (8, Class::Float),
            ["size_t" | "uintptr_t"] => (self.model.pointer, Class::Unsigned),
            ["ssize_t" | "intptr_t" | "ptrdiff_t"] => (self.model.pointer, Class::Signed),
            [name] => {
                let bits = name.strip_prefix('u').unwrap_or(name).strip_prefix("int")?.strip_suffix("_t")?;
                (bits.parse::<u64>().ok()? / 8, sign(!name.starts_with('u')))
            }
            _ => return None,
        };
        Some(Operand::scalar(size, class))
    }

    /// Takes strings that stand side by side, and gives the size of their array.
    pub fn string_size(&mut self) -> Option<u64> {
        let count = self.rest.iter().take_while(|token| token.starts_with('"')).count();
        let strings = self.rest.split_off(..count).filter(|_| count > 0)?;
        strings.iter().try_fold(1, |size, string| Some(size + characters(string, '"')?.len() as u64))
    }

    /// Takes `((TYPE *)0)->member`, if it is next, and gives the member's size.
    pub fn member_size(&mut self) -> Option<u64> {
        let start = self.rest;
        let record = self.expect(&["(", "("]).and_then(|()| self.type_before("*"));
        let member = record.and_then(|it| self.expect(&[")", "0", ")", "->"]).and_then(|()| self.members(it)));
        if member.is_none() {
            self.rest = start;
        }
        Some(member?.1.size)
    }

    /// Takes `member` or `member.inner`, and gives its offset and type.
    pub fn members(&mut self, record: Operand) -> Option<(u64, Operand)> {
        let (mut offset, mut operand) = (0_u64, record);
        loop {
            let (more, inner) = self.declarations.member(operand.ty?, self.rest.split_off_first()?)?;
            (offset, operand) = (offset.checked_add(more)?, inner);
            if !self.eat(".") {
                return Some((offset, operand));
            }
        }
    }
}
