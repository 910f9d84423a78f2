//! Memory regions, and which sections go in them, as a layout file states them.

pub mod place;

use bitflags::bitflags;
use indexmap::IndexMap;

use crate::model::error::{Error, Problem, Result, problem};
use crate::model::text::{self, decode};

/// Each key, with the form of its value.
const KEYS: [(&str, &str); 8] = [
    ("region", "NAME,ORIGIN,LENGTH,ACCESS"),
    ("run-region", "SECTION,REGION"),
    ("load-region", "SECTION,REGION"),
    ("section", "SECTION"),
    ("base", "ADDRESS"),
    ("offset", "SECTION,OFFSET"),
    ("size", "BYTES"),
    ("fill", "BYTE"),
];

#[derive(Default)]
pub struct LayoutFile {
    file: String,
    regions: IndexMap<String, Region>,
    rules: IndexMap<Vec<u8>, Rule>,
    base: Option<Stated<u64>>,
    size: Option<Stated<u64>>,
    fill: Option<Stated<u8>>,
}

#[derive(Clone, Copy)]
struct Stated<T> {
    value: T,
    line: usize,
}

#[derive(Clone, Copy)]
struct Region {
    origin: u64,
    length: u64,
    access: Access,
    line: usize,
}

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Access: u8 {
        const READ = 1;
        const WRITE = 2;
        const RUN = 4;
    }
}

/// What the layout file says about one section.
#[derive(Clone, Copy, Default)]
struct Rule {
    /// The number of its `section =` line, which is its sort key.
    order: Option<usize>,
    run: Option<Stated<usize>>,
    load: Option<Stated<usize>>,
    offset: Option<Stated<u64>>,
}

impl LayoutFile {
    pub fn parse(bytes: &[u8], file: &str, is_flat: bool) -> Result<Self> {
        let (mut layout, text) = (Self { file: file.into(), ..Self::default() }, decode(bytes));
        let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim()).zip(1..);
        // A region may be used above the line that states it.
        let (regions, rest): (Vec<_>, Vec<_>) =
            lines.filter(|(text, _)| !text.is_empty()).partition(|(text, _)| text.starts_with("region"));
        if regions.is_empty() && rest.is_empty() {
            let problem = problem!("the layout file states nothing", "check what wrote it, or leave it out");
            return Err(Error::input(file, problem));
        }
        for (text, line) in regions.into_iter().chain(rest) {
            layout.add(text, line, is_flat).map_err(|problem| layout.error(line, problem))?;
        }
        Ok(layout)
    }

    fn add(&mut self, text: &str, line: usize, is_flat: bool) -> Result<(), Problem> {
        let (key, value) =
            text.split_once('=').ok_or_else(|| format!("expected `key = value`, but found {}", shown(text)))?;
        let (key, fields) = (key.trim(), value.split(',').map(str::trim).collect::<Vec<_>>());
        let keys = || KEYS.map(|(key, _)| key).join(", ");
        let known = KEYS.iter().find(|known| known.0 == key);
        let (_, form) = known
            .ok_or_else(|| Problem::new(format!("there is no key {}", shown(key)), format!("use one of {}", keys())))?;
        let misshapen = || format!("expected `{key} = {form}`").into();
        match (key, &fields[..]) {
            _ if fields.contains(&"") => Err(misshapen()),
            (_, &[section, ..]) if form.starts_with("SECTION") && section.contains(is_foreign_to_names) => {
                Err(Problem::new(
                    format!("{} is no section's name", shown(section)),
                    "write one name, with no quotes, `*` or `;`",
                ))
            }
            ("region", &[name, origin, length, access]) => self.add_region(name, [origin, length], access, line),
            ("run-region" | "load-region", &[section, region]) => {
                let unknown =
                    || Problem::new(format!("there is no region {}", shown(region)), "state it with `region =`");
                let region = self.regions.get_index_of(region).ok_or_else(unknown)?;
                let rule = self.mention(section.as_bytes());
                set(if key == "run-region" { &mut rule.run } else { &mut rule.load }, region, line)
            }
            ("section", &[section]) => match self.mention(section.as_bytes()).order.replace(line) {
                Some(earlier) => Err(problem!("line {earlier} has already listed {section}", "remove one")),
                None => Ok(()),
            },
            ("offset", _) if !is_flat => {
                Err(problem!("an offset is for --format flat", "give the section a region instead"))
            }
            ("offset", &[section, offset]) => set(&mut self.mention(section.as_bytes()).offset, number(offset)?, line),
            ("base", &[address]) => set(&mut self.base, number(address)?, line),
            ("size", &[size]) => set(&mut self.size, number(size)?, line),
            ("fill", &[byte]) => {
                let too_large = |_| problem!("{byte} is no byte", "use a number from 0 to 255");
                set(&mut self.fill, number(byte)?.try_into().map_err(too_large)?, line)
            }
            _ => Err(misshapen()),
        }
    }

    fn add_region(&mut self, name: &str, extent: [&str; 2], letters: &str, line: usize) -> Result<(), Problem> {
        let (origin, length) = (number(extent[0])?, number(extent[1])?);
        origin.checked_add(length.saturating_sub(1)).ok_or_else(|| format!("{name} passes the last address"))?;
        let right = |letter: char| match letter.to_ascii_lowercase() {
            'r' => Ok(Access::READ),
            'w' => Ok(Access::WRITE),
            'x' => Ok(Access::RUN),
            '-' => Ok(Access::empty()),
            _ => Err(Problem::new(format!("{} is no access", shown(letters)), "use the letters r, w and x")),
        };
        let access = letters.chars().map(right).collect::<Result<_, _>>()?;
        match self.regions.insert(name.into(), Region { origin, length, access, line }) {
            Some(earlier) => {
                Err(Problem::new(format!("line {} has already stated the region {name}", earlier.line), "rename one"))
            }
            None => Ok(()),
        }
    }

    fn mention(&mut self, section: &[u8]) -> &mut Rule {
        self.rules.entry(section.into()).or_default()
    }

    /// Makes `names` true for a section, without giving it a rule.
    pub fn name(&mut self, section: &[u8]) {
        self.mention(section);
    }

    pub fn names(&self, section: &[u8]) -> bool {
        self.rules.contains_key(section)
    }

    /// Each section that the file names, with a line that does.
    pub fn named(&self) -> impl Iterator<Item = (&[u8], usize)> {
        self.rules.iter().filter_map(|(name, rule)| {
            let line = rule.order.or(rule.run.or(rule.load).map(|it| it.line)).or(rule.offset.map(|it| it.line));
            Some((&name[..], line?))
        })
    }

    fn rule(&self, section: &[u8]) -> Rule {
        self.rules.get(section).copied().unwrap_or_default()
    }

    /// The line that lists the section. Listed sections come first, in that order.
    pub fn order(&self, section: &[u8]) -> Option<usize> {
        self.rule(section).order
    }

    /// Whether the file lists the section or gives it an offset, which suggests that hardware reads it there.
    pub fn singles_out(&self, section: &[u8]) -> bool {
        self.order(section).is_some() || self.rule(section).offset.is_some()
    }

    pub fn has_regions(&self) -> bool {
        !self.regions.is_empty()
    }

    pub fn base(&self) -> Option<u64> {
        self.base.map(|base| base.value)
    }

    pub fn fill(&self) -> u8 {
        self.fill.map_or(0, |fill| fill.value)
    }

    /// The size that an image of so many bytes is padded to.
    pub fn padded(&self, bytes: u64) -> Result<u64> {
        let Some(Stated { value: size, line }) = self.size else { return Ok(bytes) };
        let over = |over| {
            problem!("the image takes {bytes} bytes, which is {over} over its size", "shrink it, or raise the size")
        };
        if bytes > size { Err(self.error(line, over(bytes - size))) } else { Ok(size) }
    }

    pub fn error(&self, line: usize, problem: impl Into<Problem>) -> Error {
        Error::input(format_args!("{}:{line}", self.file), problem)
    }
}

/// Quotes, wildcards and the like are linker-script habits. A name with one would silently match no section.
fn is_foreign_to_names(mark: char) -> bool {
    mark.is_whitespace() || "\"'*;()".contains(mark)
}

fn set<T: PartialEq>(slot: &mut Option<Stated<T>>, value: T, line: usize) -> Result<(), Problem> {
    match slot {
        Some(earlier) if earlier.value != value => {
            Err(Problem::new(format!("line {} says otherwise", earlier.line), "remove one"))
        }
        _ => {
            *slot = Some(Stated { value, line });
            Ok(())
        }
    }
}

fn number(word: &str) -> Result<u64, Problem> {
    let wrong = || {
        Problem::new(format!("{} is no number of 64 bits", shown(word)), "write it in decimal, or after 0x, 0o or 0b")
    };
    if word.contains('+') {
        return Err(wrong());
    }
    text::number(word, 10, &[("0x", 16), ("0o", 8), ("0b", 2)]).ok_or_else(wrong)
}

fn shown(text: &str) -> String {
    format!("`{}`", text.chars().take(60).flat_map(char::escape_debug).collect::<String>())
}
