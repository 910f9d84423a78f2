//! The language. Every value is a 64-bit integer, and a local may be a struct of those.
//!
//! ```text
//! item       struct NAME { FIELD, ... }  |  global NAME = NUMBER;  |  thread NAME = NUMBER;
//!            extern fn NAME(NAME, ...);  |  [export] fn NAME(NAME, ...) { statement... }
//! statement  var NAME = value;  |  var NAME: STRUCT;  |  place = value;  |  value;  |  return value;
//!            while value { ... }  |  if value { ... } [else { ... }]
//! value      NUMBER  |  NAME[.FIELD]  |  NAME(value, ...)  |  (value)  |  -value  |  value OPERATOR value
//! ```

use std::ops::Range;

/// What is wrong, at a byte of the source.
pub struct Problem(pub usize, pub String);

pub enum Item<'a> {
    Struct(&'a str, Vec<&'a str>),
    Global(&'a str, i64),
    Thread(&'a str, i64),
    /// A function of the C library, with its number of parameters.
    Extern(&'a str, usize),
    Function(Function<'a>),
}

pub struct Function<'a> {
    pub at: usize,
    pub name: &'a str,
    pub exported: bool,
    pub parameters: Vec<&'a str>,
    pub body: Block<'a>,
}

pub struct Block<'a> {
    pub span: Range<usize>,
    pub statements: Vec<(usize, Statement<'a>)>,
}

pub enum Statement<'a> {
    Var(&'a str, Value<'a>),
    VarStruct(&'a str, &'a str),
    Assign(Place<'a>, Value<'a>),
    Evaluate(Value<'a>),
    Return(Value<'a>),
    While(Value<'a>, Block<'a>),
    If(Value<'a>, Block<'a>, Option<Block<'a>>),
}

pub struct Place<'a> {
    pub name: &'a str,
    pub field: Option<&'a str>,
}

pub enum Value<'a> {
    Number(i64),
    Read(Place<'a>),
    Call(&'a str, Vec<Value<'a>>),
    Binary(&'a str, Box<[Value<'a>; 2]>),
}

/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 3] = [&["==", "!=", "<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];

/// Each item, with the byte at which it starts.
pub fn parse(text: &str) -> Result<Vec<(usize, Item<'_>)>, Problem> {
    let (mut parser, mut items) = (Parser { text, at: 0 }, Vec::new());
    while !parser.peek().is_empty() {
        items.push((parser.at, parser.item()?));
    }
    Ok(items)
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Parser<'a> {
    /// Skips blanks and comments, and returns the next token. It is empty at the end.
    fn peek(&mut self) -> &'a str {
        let blank = |c: char| c.is_whitespace() || c == '\u{feff}';
        let mut rest = self.text[self.at..].trim_start_matches(blank);
        while rest.starts_with('#') {
            rest = rest.split_once('\n').map_or("", |(_, rest)| rest).trim_start();
        }
        self.at = self.text.len() - rest.len();
        match rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()) {
            0 if matches!(rest.as_bytes(), [b'=' | b'!' | b'<' | b'>', b'=', ..]) => &rest[..2],
            0 => &rest[..rest.chars().next().map_or(0, char::len_utf8)],
            length => &rest[..length],
        }
    }

    fn take_if(&mut self, test: impl FnOnce(&str) -> bool) -> Option<&'a str> {
        let token = Some(self.peek()).filter(|token| test(token))?;
        self.at += token.len();
        Some(token)
    }

    fn accept(&mut self, token: &str) -> bool {
        self.take_if(|next| next == token).is_some()
    }

    fn expected(&self, what: &str) -> Problem {
        Problem(self.at, format!("expected {what}"))
    }

    fn expect(&mut self, token: &str) -> Result<(), Problem> {
        if self.accept(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn name(&mut self) -> Result<&'a str, Problem> {
        self.take_if(|next| next.starts_with(|c: char| c.is_alphabetic() || c == '_'))
            .ok_or_else(|| self.expected("a name"))
    }

    fn number(&mut self) -> Option<i64> {
        self.take_if(|next| next.parse::<i64>().is_ok())?.parse().ok()
    }

    fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        each: fn(&mut Self) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        self.expect(open)?;
        let mut list = Vec::new();
        while !self.accept(close) {
            list.push(each(self)?);
            if self.peek() != close {
                self.expect(",")?;
            }
        }
        Ok(list)
    }

    fn item(&mut self) -> Result<Item<'a>, Problem> {
        let at = self.at;
        if self.accept("struct") {
            return Ok(Item::Struct(self.name()?, self.list(["{", "}"], Self::name)?));
        }
        if let Some(keyword) = self.take_if(|next| next == "global" || next == "thread") {
            let name = self.name()?;
            self.expect("=")?;
            let sign = if self.accept("-") { -1 } else { 1 };
            let value = sign * self.number().ok_or_else(|| self.expected("a number"))?;
            self.expect(";")?;
            return Ok(if keyword == "global" { Item::Global(name, value) } else { Item::Thread(name, value) });
        }
        let qualifier = self.take_if(|next| next == "extern" || next == "export");
        self.expect("fn")?;
        let (name, parameters) = (self.name()?, self.list(["(", ")"], Self::name)?);
        if qualifier == Some("extern") {
            return self.expect(";").map(|()| Item::Extern(name, parameters.len()));
        }
        Ok(Item::Function(Function { at, name, exported: qualifier.is_some(), parameters, body: self.block()? }))
    }

    fn block(&mut self) -> Result<Block<'a>, Problem> {
        self.expect("{")?;
        let (start, mut statements) = (self.at, Vec::new());
        while !self.accept("}") {
            statements.push((self.at, self.statement()?));
        }
        Ok(Block { span: start..self.at, statements })
    }

    fn statement(&mut self) -> Result<Statement<'a>, Problem> {
        let statement = if self.accept("while") {
            return Ok(Statement::While(self.value()?, self.block()?));
        } else if self.accept("if") {
            let (condition, then) = (self.value()?, self.block()?);
            return Ok(Statement::If(condition, then, self.accept("else").then(|| self.block()).transpose()?));
        } else if self.accept("return") {
            Statement::Return(self.value()?)
        } else if self.accept("var") {
            let name = self.name()?;
            if self.accept(":") {
                Statement::VarStruct(name, self.name()?)
            } else {
                self.expect("=")?;
                Statement::Var(name, self.value()?)
            }
        } else {
            match self.value()? {
                Value::Read(place) if self.accept("=") => Statement::Assign(place, self.value()?),
                value => Statement::Evaluate(value),
            }
        };
        self.expect(";").map(|()| statement)
    }

    fn value(&mut self) -> Result<Value<'a>, Problem> {
        self.binary(&OPERATORS)
    }

    fn binary(&mut self, levels: &[&[&str]]) -> Result<Value<'a>, Problem> {
        let [operators, tighter @ ..] = levels else { return self.operand() };
        let mut left = self.binary(tighter)?;
        while let Some(operator) = self.take_if(|next| operators.contains(&next)) {
            left = Value::Binary(operator, Box::new([left, self.binary(tighter)?]));
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Value<'a>, Problem> {
        if let Some(number) = self.number() {
            return Ok(Value::Number(number));
        } else if self.accept("-") {
            return Ok(Value::Binary("-", Box::new([Value::Number(0), self.operand()?])));
        } else if self.accept("(") {
            let value = self.value()?;
            return self.expect(")").map(|()| value);
        }
        let name = self.name().map_err(|_| self.expected("a value"))?;
        if self.peek() == "(" {
            return Ok(Value::Call(name, self.list(["(", ")"], Self::value)?));
        }
        Ok(Value::Read(Place { name, field: self.accept(".").then(|| self.name()).transpose()? }))
    }
}
