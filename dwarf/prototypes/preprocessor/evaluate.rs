//! Evaluates an integer constant expression (C11, section 6.6) in a target's types.

use super::tokens::characters;
use crate::model::c_types::{Class, DataModel, Integer, Rank};
use crate::model::text::number;

/// How deep parentheses and operators may nest.
const MOST_NESTED: usize = 512;

/// The binary operators, from those that bind most loosely.
const BINARY: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// The type in a cast, or of `sizeof`.
#[derive(Clone, Copy)]
pub struct Operand {
    pub size: u64,
    /// `None` for what is no scalar, or is a pointer.
    pub class: Option<Class>,
}

/// What the names stand for that are no macros.
pub trait Declarations {
    fn enumerator(&self, name: &str) -> Option<i128>;
    fn type_named(&mut self, name: &str, is_tag: bool) -> Option<Operand>;
}

pub fn evaluate(tokens: &[&str], declarations: &mut dyn Declarations, model: DataModel) -> Option<Integer> {
    let mut parser = Parser { rest: tokens, declarations, model, depth: 0 };
    parser.conditional().filter(|_| parser.rest.is_empty())
}

struct Parser<'p> {
    rest: &'p [&'p str],
    declarations: &'p mut dyn Declarations,
    model: DataModel,
    depth: usize,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.first() == Some(&token) && self.rest.split_off_first().is_some()
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Option<Integer>) -> Option<Integer> {
        self.depth += 1;
        let value = if self.depth <= MOST_NESTED { parse(self) } else { None };
        self.depth -= 1;
        value
    }

    fn conditional(&mut self) -> Option<Integer> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Some(condition);
        }
        let yes = self.nested(Self::conditional).filter(|_| self.eat(":"))?;
        let no = self.nested(Self::conditional)?;
        let (yes, no) = self.balance(yes, no);
        Some(if condition.value != 0 { yes } else { no })
    }

    /// An expression whose operators all bind at least as tightly as those of `BINARY[least]`.
    fn binary(&mut self, least: usize) -> Option<Integer> {
        let mut left = self.unary()?;
        while let Some(&operator) = self.rest.first()
            && let Some(level) = BINARY.iter().position(|level| level.contains(&operator))
            && level >= least
        {
            self.eat(operator);
            let right = self.binary(level + 1)?;
            left = self.apply(operator, left, right)?;
        }
        Some(left)
    }

    fn apply(&self, operator: &str, left: Integer, right: Integer) -> Option<Integer> {
        if let "<<" | ">>" = operator {
            let count = u64::try_from(right.value).ok().filter(|&count| count < 8 * self.size(left.rank))?;
            return Some(self.like(left, if operator == "<<" { left.value << count } else { left.value >> count }));
        }
        let (common, other) = self.balance(left, right);
        let (a, b, truth) = (common.value, other.value, |holds: bool| Some(int(holds.into())));
        let value = match operator {
            "||" => return truth(a != 0 || b != 0),
            "&&" => return truth(a != 0 && b != 0),
            "==" => return truth(a == b),
            "!=" => return truth(a != b),
            "<" => return truth(a < b),
            ">" => return truth(a > b),
            "<=" => return truth(a <= b),
            ">=" => return truth(a >= b),
            "|" => a | b,
            "^" => a ^ b,
            "&" => a & b,
            "+" => a + b,
            "-" => a - b,
            "*" => a.wrapping_mul(b),
            "/" => a.checked_div(b)?,
            _ => a.checked_rem(b)?,
        };
        Some(self.like(common, value))
    }

    fn unary(&mut self) -> Option<Integer> {
        match *self.rest.split_off_first()? {
            "+" => self.nested(Self::unary),
            "-" => self.nested(Self::unary).map(|it| self.like(it, -it.value)),
            "~" => self.nested(Self::unary).map(|it| self.like(it, !it.value)),
            "!" => self.nested(Self::unary).map(|it| int((it.value == 0).into())),
            "(" => match self.closed_type() {
                Some(to) => self.nested(Self::unary).and_then(|it| self.cast(it.value, to)),
                None => self.nested(Self::conditional).filter(|_| self.eat(")")),
            },
            "sizeof" => {
                self.eat("(").then_some(())?;
                let size = self.closed_type()?.size;
                self.cast(size.into(), Operand { size: self.model.pointer, class: Some(Class::Unsigned) })
            }
            "true" => Some(int(1)),
            "false" => Some(int(0)),
            token if token.starts_with('\'') => self.character(token),
            token if token.starts_with(|first: char| first.is_ascii_digit()) => self.literal(token),
            name => self.narrowest(self.declarations.enumerator(name)?, Rank::Int, &[true, false]),
        }
    }

    /// Takes a type's name and the parenthesis after it, if they are next.
    fn closed_type(&mut self) -> Option<Operand> {
        const MOST_WORDS: usize = 8;
        let (words, rest) = self.rest.split_at(self.rest.iter().take(MOST_WORDS).position(|&token| token == ")")?);
        let words: Vec<_> = words.iter().copied().filter(|word| !matches!(*word, "const" | "volatile")).collect();
        let operand = match words[..] {
            [_, .., "*"] => Operand { size: self.model.pointer, class: None },
            ["struct" | "union" | "enum", tag] => self.declarations.type_named(tag, true)?,
            [name] => self.standard_type(&words).or_else(|| self.declarations.type_named(name, false))?,
            _ => self.standard_type(&words)?,
        };
        self.rest = &rest[1..];
        Some(operand)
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
        Some(Operand { size, class: Some(class) })
    }

    /// Converts a value, and promotes it.
    fn cast(&self, value: i128, Operand { size, class }: Operand) -> Option<Integer> {
        let is_signed = match class? {
            Class::Boolean => return Some(int((value != 0).into())),
            Class::Signed => true,
            Class::Unsigned => false,
            Class::Float | Class::Quad | Class::Complex => return None,
        };
        if let 1 | 2 = size {
            return Some(int(wrap(value, size, is_signed)));
        }
        let rank = Rank::ALL.into_iter().find(|&rank| self.size(rank) == size)?;
        Some(Integer { value: wrap(value, size, is_signed), rank, is_signed })
    }

    fn literal(&self, token: &str) -> Option<Integer> {
        let digits = token.trim_end_matches(['u', 'U', 'l', 'L']);
        let (suffix, is_decimal) = (token[digits.len()..].to_ascii_lowercase(), !digits.starts_with('0'));
        let value = number(digits, if is_decimal { 10 } else { 8 }, &[("0x", 16), ("0b", 2)])?.into();
        let least = *Rank::ALL.get(suffix.matches('l').count())?;
        match (suffix.contains('u'), is_decimal) {
            (true, _) => self.narrowest(value, least, &[false]),
            (false, true) => self.narrowest(value, least, &[true]).or(self.narrowest(value, least, &[false])),
            (false, false) => self.narrowest(value, least, &[true, false]),
        }
    }

    fn character(&self, token: &str) -> Option<Integer> {
        match characters(token)?[..] {
            [] => None,
            [byte] => Some(int(wrap(byte.into(), 1, self.model.char_is_signed))),
            ref bytes => Some(int(bytes.iter().fold(0, |all, &byte| wrap(all << 8 | i128::from(byte), 4, true)))),
        }
    }

    /// The value in the first type that holds it, of those from the rank `least` up, with one of these signs.
    fn narrowest(&self, value: i128, least: Rank, signs: &[bool]) -> Option<Integer> {
        let ranks = Rank::ALL.into_iter().filter(|&rank| rank >= least);
        let mut types = ranks.flat_map(|rank| signs.iter().map(move |&is_signed| Integer { value, rank, is_signed }));
        types.find(|&it| self.like(it, value).value == value)
    }

    /// The usual arithmetic conversions.
    fn balance(&self, a: Integer, b: Integer) -> (Integer, Integer) {
        let (lower, higher) = if a.rank <= b.rank { (a, b) } else { (b, a) };
        let is_signed = higher.is_signed && (lower.is_signed || self.size(lower.rank) < self.size(higher.rank));
        let common = Integer { is_signed, ..higher };
        (self.like(common, a.value), self.like(common, b.value))
    }

    /// `value` in the type of `other`.
    fn like(&self, other: Integer, value: i128) -> Integer {
        Integer { value: wrap(value, self.size(other.rank), other.is_signed), ..other }
    }

    fn size(&self, rank: Rank) -> u64 {
        rank.size(self.model)
    }
}

fn int(value: i128) -> Integer {
    Integer { value, rank: Rank::Int, is_signed: true }
}

/// Cuts a value to `size` bytes, of which there are 1 to 8.
fn wrap(value: i128, size: u64, is_signed: bool) -> i128 {
    let unused = 128 - 8 * size;
    if is_signed { value << unused >> unused } else { value & ((1 << (8 * size)) - 1) }
}
