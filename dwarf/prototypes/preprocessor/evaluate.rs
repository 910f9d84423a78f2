//! Evaluates an integer constant expression (C11, section 6.6) in a target's types.

use super::parser::{Declarations, Operand, Parser};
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

pub fn evaluate(tokens: &[&str], declarations: &mut dyn Declarations, model: DataModel) -> Option<Integer> {
    let mut parser = Parser { rest: tokens, declarations, model, depth: 0, is_skipped: false };
    parser.conditional().filter(|_| parser.rest.is_empty())
}

impl Parser<'_> {
    fn nested(&mut self, parse: fn(&mut Self) -> Option<Integer>) -> Option<Integer> {
        self.depth += 1;
        let value = if self.depth <= MOST_NESTED { parse(self) } else { None };
        self.depth -= 1;
        value
    }

    /// Parses an operand that a condition may rule out.
    fn unless(&mut self, is_skipped: bool, parse: impl FnOnce(&mut Self) -> Option<Integer>) -> Option<Integer> {
        let outer = self.is_skipped;
        self.is_skipped |= is_skipped;
        let value = parse(self);
        self.is_skipped = outer;
        value
    }

    fn conditional(&mut self) -> Option<Integer> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Some(condition);
        }
        let yes = self.unless(condition.value == 0, |it| it.nested(Self::conditional)).filter(|_| self.eat(":"))?;
        let no = self.unless(condition.value != 0, |it| it.nested(Self::conditional))?;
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
            let is_settled = operator == if left.value == 0 { "&&" } else { "||" };
            let right = self.unless(is_settled, |it| it.binary(level + 1))?;
            left = self.apply(operator, left, right).or(self.is_skipped.then_some(left))?;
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
            "+" | "__extension__" | "::" => self.nested(Self::unary),
            "-" => self.nested(Self::unary).map(|it| self.like(it, -it.value)),
            "~" => self.nested(Self::unary).map(|it| self.like(it, !it.value)),
            "!" => self.nested(Self::unary).map(|it| int((it.value == 0).into())),
            "(" => match self.type_before(")") {
                Some(to) => self.nested(Self::unary).and_then(|it| self.cast(it.value, to)),
                None => self.nested(Self::conditional).filter(|_| self.eat(")")),
            },
            "static_cast" => {
                let to = self.expect(&["<"]).and_then(|()| self.type_before(">"))?;
                self.nested(Self::unary).and_then(|it| self.cast(it.value, to))
            }
            "sizeof" => self.size_of().and_then(|size| self.measure(size)),
            "_Alignof" | "alignof" => {
                let of = self.expect(&["("]).and_then(|()| self.type_before(")"))?;
                let is_scalar = of.class.is_some_and(|class| class != Class::Complex) && of.size <= 8;
                self.measure(is_scalar.then_some(of.size.min(self.model.wide_align))?)
            }
            "__builtin_offsetof" => {
                let record = self.expect(&["("]).and_then(|()| self.type_before(","))?;
                let (offset, _) = self.members(record).filter(|_| self.eat(")"))?;
                self.measure(offset)
            }
            "true" => Some(int(1)),
            "false" => Some(int(0)),
            token if token.starts_with('\'') => self.character(token),
            token if token.starts_with(|first: char| first.is_ascii_digit()) => self.literal(token),
            name => self.named(name),
        }
    }

    /// An enumerator, or C++'s cast `TYPE(value)`.
    fn named(&mut self, first: &str) -> Option<Integer> {
        let mut name = first.to_owned();
        while self.eat("::") {
            name.extend(["::", *self.rest.split_off_first()?]);
        }
        if self.rest.first() == Some(&"(") {
            let to = self.type_of(&[name.strip_prefix("std::").unwrap_or(&name)])?;
            return self.nested(Self::unary).and_then(|it| self.cast(it.value, to));
        }
        let value = self.declarations.enumerator(&name)?;
        self.narrowest(value, Rank::Int, &[true, false])
    }

    /// Takes what follows `sizeof`: a string, a member, a type or an array of one.
    fn size_of(&mut self) -> Option<u64> {
        if !self.eat("(") {
            return self.string_size();
        } else if let Some(of) = self.type_before(")") {
            return Some(of.size);
        }
        let size = match self.type_before("[") {
            Some(element) => {
                let count = self.nested(Self::conditional).filter(|_| self.eat("]"))?;
                element.size.checked_mul(count.value.try_into().ok()?)?
            }
            None => self.member_size().or_else(|| self.string_size())?,
        };
        self.eat(")").then_some(size)
    }

    /// A number of bytes, as a `size_t`.
    fn measure(&self, bytes: u64) -> Option<Integer> {
        self.cast(bytes.into(), Operand::scalar(self.model.pointer, Class::Unsigned))
    }

    /// Converts a value, and promotes it.
    fn cast(&self, value: i128, Operand { size, class, .. }: Operand) -> Option<Integer> {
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
        let token = token.replace('\'', "");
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
        match characters(token, '\'')?[..] {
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
}

fn int(value: i128) -> Integer {
    Integer { value, rank: Rank::Int, is_signed: true }
}

/// Cuts a value to `size` bytes, of which there are 1 to 8.
fn wrap(value: i128, size: u64, is_signed: bool) -> i128 {
    let unused = 128 - 8 * size;
    if is_signed { value << unused >> unused } else { value & ((1 << (8 * size)) - 1) }
}
