//! Writes the type definitions that a header's declarations need, in dependency order.

use std::borrow::Cow;
use std::collections::{BTreeSet, VecDeque};

use foldhash::{HashMap, HashSet};

use super::identity::Id;
use super::names::{Names, is_free, legal};
use super::spell::Speller;
use super::standard::{Hidden, is_cpp_keyword, tag_header, typedef_header};
use super::support::{Need, Support};
use crate::model::c_types::{CType, CTypes, Convention, Record, Ty, Typedef};

/// The name from which to derive a tag for an anonymous struct, union or enum.
#[derive(Clone, Copy)]
pub enum Hint<'h> {
    /// The name of a typedef of exactly this type.
    Typedef(&'h str),
    /// The name of an export, a member or a typedef whose type contains this one.
    User(&'h str),
}

/// What the definitions assume, because the DWARF does not say.
#[derive(Default)]
pub struct Doubts {
    /// The records whose alignment in the source may differ from the header's.
    pub alignments: Vec<String>,
    /// The records among `alignments` that are misaligned members of another record.
    pub misplaced: Vec<String>,
    /// Whether the calling convention of some function pointer is unknown, and assumed to be C's.
    pub callbacks: bool,
}

/// The parts of a header that define types.
#[derive(Default)]
pub struct Text {
    pub includes: BTreeSet<&'static str>,
    /// A forward declaration of every struct and union.
    pub forward: String,
    pub body: String,
    /// Static assertions of sizes and alignments.
    pub sizes: String,
    /// Static assertions of offsets. They are for C alone, since C++ has no `offsetof` for some of C's structs.
    pub offsets: String,
}

pub struct Definitions<'t> {
    pub support: Support<'t>,
    pub text: Text,
    pub doubts: Doubts,
    pub(super) types: &'t CTypes,
    pub(super) names: Names,
    /// The type that each tag stands for, or `None` if several types have that tag.
    pub(super) tags: HashMap<String, Option<Id>>,
    /// What each typedef, enum and record is called, by `key`.
    pub(super) spellings: HashMap<(Id, &'t str), String>,
    completed: HashSet<Id>,
    /// Forward-declared records, which `finish` defines if it can.
    waiting: VecDeque<Ty>,
}

impl<'t> Definitions<'t> {
    pub fn new(support: Support<'t>, exports: impl Iterator<Item = String>) -> Self {
        let (types, mut names, mut tags) = (support.types, Names::default(), HashMap::default());
        names.ordinary.extend(exports);
        for &ty in &support.identities.reached {
            let Some(label) = types.label(ty) else { continue };
            if !matches!(types[ty], CType::Typedef(_)) {
                let id = Some(support.identities.id(ty));
                tags.entry(legal(&label.name)).and_modify(|several| *several = None).or_insert(id);
            }
            names.avoided.insert(label.name.to_string());
        }
        let (text, doubts, spellings, completed, waiting) = Default::default();
        Self { support, text, doubts, types, names, tags, spellings, completed, waiting }
    }

    /// Defines the records that were only pointed to, where that is possible.
    pub fn finish(&mut self) {
        while let Some(ty) = self.waiting.pop_front() {
            if self.support.judge(ty, Need::Contents).is_ok() {
                self.provide(ty, Need::Contents, Hint::User(""));
            }
        }
    }

    pub fn spell<T>(&self, with: impl FnOnce(&Speller) -> T) -> T {
        let name_of = |ty| self.spellings.get(&self.key(ty)).map(|name| Cow::Borrowed(&**name));
        // A parameter's name would hide a typedef from the parameters after it.
        let may_name_parameter =
            |name: &str| is_free(name) && !is_cpp_keyword(name) && !self.names.typedefs.contains(name);
        with(&Speller { types: self.types, name_of: &name_of, may_name_parameter: &may_name_parameter })
    }

    pub(super) fn key(&self, ty: Ty) -> (Id, &'t str) {
        let alias: &str = if let CType::Typedef(typedef) = &self.types[ty] { &typedef.label.name } else { "" };
        (self.support.identities.id(ty), alias)
    }

    /// Writes the includes and definitions that a use of `ty` needs. `Support::judge` must have accepted `ty`.
    pub fn provide(&mut self, ty: Ty, need: Need, hint: Hint) {
        let types = self.types;
        let (Hint::Typedef(user) | Hint::User(user)) = hint;
        match &types[ty] {
            CType::Void | CType::Foreign(..) => {}
            CType::Scalar(scalar) => self.text.includes.extend(typedef_header(scalar.spelling, false)),
            CType::Pointer(to) => self.provide(*to, Need::Name, Hint::User(user)),
            CType::Qualified(_, of) => self.provide(*of, need, Hint::User(user)),
            CType::Array(of, _) => self.provide(*of, Need::Contents, Hint::User(user)),
            CType::Function(function) => {
                self.doubts.callbacks |= function.convention == Convention::Unstated;
                function.types().for_each(|ty| self.provide(ty, Need::Name, Hint::User(user)))
            }
            CType::Typedef(_) | CType::Record(_) if let Some(header) = self.support.header_of(ty) => {
                self.include(ty, need, header)
            }
            CType::Typedef(_) if let Some(hidden) = self.support.hidden(ty) => self.reveal(ty, hidden),
            CType::Typedef(typedef) => self.typedef(ty, typedef, need),
            CType::Enum(enumeration) if !self.spellings.contains_key(&self.key(ty)) => {
                self.enumeration(ty, enumeration, hint)
            }
            CType::Enum(_) => {}
            CType::Record(record) => {
                self.announce(ty, record, hint);
                if need == Need::Contents && self.completed.insert(self.support.identities.id(ty)) {
                    self.record(ty);
                }
            }
        }
    }

    fn include(&mut self, ty: Ty, need: Need, header: &'static str) {
        let name = match &self.types[ty] {
            CType::Typedef(typedef) => typedef.label.name.to_string(),
            CType::Record(record) => format!("{} {}", record.keyword(), record.label.name),
            _ => return,
        };
        self.text.includes.insert(header);
        // Assert the record's size, since a client's C library or feature macros may differ from the library's.
        let is_record = matches!(self.types[self.types.resolve(ty)], CType::Record(_));
        if need == Need::Contents
            && is_record
            && self.completed.insert(self.support.identities.id(ty))
            && let Some(extent) = self.support.extent(ty)
        {
            self.text.sizes += &assertion(&format!("sizeof({name})"), extent.size);
        }
        self.spellings.insert(self.key(ty), name);
    }

    /// Includes a `Hidden` typedef's header, and declares an incomplete struct for the clients that it is hidden from.
    fn reveal(&mut self, ty: Ty, &Hidden { name, header, witness }: &Hidden) {
        self.text.includes.insert(header);
        if self.names.typedefs.insert(name.into()) {
            self.names.ordinary.insert(name.into());
            self.text.forward += &format!("#ifndef {witness}\ntypedef struct {name} {name};\n#endif\n");
        }
        self.spellings.insert(self.key(ty), name.into());
    }

    fn typedef(&mut self, ty: Ty, typedef: &'t Typedef, need: Need) {
        let Typedef { label, of, align } = typedef;
        if !self.spellings.contains_key(&self.key(ty)) {
            self.provide(*of, Need::Name, Hint::Typedef(&label.name));
        }
        if !self.spellings.contains_key(&self.key(ty)) && (!label.is_system || self.may_repeat(typedef)) {
            let is_exact = !matches!(self.types[*of], CType::Qualified(..));
            let tag = self.tags.get(&legal(&label.name));
            let is_a_tag = tag.is_some_and(|&id| !is_exact || id != Some(self.support.identities.id(ty)));
            let name = if is_a_tag {
                self.names.invent(&format!("{}_type", label.name))
            } else {
                self.names.ordinary(&label.name)
            };
            let declaration = self.spell(|c| c.declare(*of, &name));
            self.text.body += &format!("typedef {declaration}{};\n", attributes(false, *align));
            // If the typedef was renamed only for C++'s sake, C also gets it under the source's name.
            if is_free(&label.name) && self.names.ordinary.insert(label.name.to_string()) {
                self.text.body += &either(&format!("typedef {name} {};\n", label.name), "");
            }
            self.names.typedefs.insert(name.clone());
            self.spellings.insert(self.key(ty), name);
        }
        if need == Need::Contents {
            self.provide(*of, need, Hint::Typedef(&label.name));
        }
    }

    /// Whether the header may repeat a C library's typedef, which is legal only for the very same type. If not, uses
    /// spell out the underlying type.
    fn may_repeat(&self, typedef: &Typedef) -> bool {
        let mut base = self.types.resolve(typedef.of);
        while let CType::Pointer(to) = self.types[base] {
            base = self.types.resolve(to);
        }
        let name = &typedef.label.name;
        let is_public =
            is_free(name) && !is_cpp_keyword(name) && !name.starts_with('_') && typedef.label.scope.is_empty();
        typedef.align.is_some()
            || is_public && matches!(self.types[base], CType::Void | CType::Scalar(_) | CType::Record(_))
    }

    pub(super) fn tag(&mut self, ty: Ty, own: &str, hint: Hint) -> String {
        let is_unused =
            |name: &str| is_free(name) && !self.tags.contains_key(name) && !self.names.ordinary.contains(name);
        let tag = match hint {
            _ if !own.is_empty() => self.names.tag(own),
            Hint::Typedef(name) if is_unused(name) && tag_header(name, false).is_none() => self.names.tag(name),
            Hint::Typedef(user) | Hint::User(user) => self.names.invent(&format!("{user}_tag")),
        };
        self.tags.entry(tag.clone()).or_insert(Some(self.support.identities.id(ty)));
        tag
    }

    /// Chooses a record's tag, and writes its forward declaration.
    fn announce(&mut self, ty: Ty, record: &Record, hint: Hint) {
        if self.spellings.contains_key(&self.key(ty)) {
            return;
        }
        let name = &record.label.name;
        let would_redefine = tag_header(name, false).is_some()
            && self.support.identities.definition(ty).is_some_and(|own| !own.label.is_system);
        let tag = if would_redefine { self.names.invent(&format!("{name}_")) } else { self.tag(ty, name, hint) };
        let spelling = format!("{} {tag}", record.keyword());
        self.text.forward += &format!("{spelling};\n");
        self.spellings.insert(self.key(ty), spelling);
        self.waiting.push_back(ty);
    }
}

/// Text that gives the lines `c` to a C compiler and the lines `cpp` to a C++ compiler.
pub fn either(c: &str, cpp: &str) -> String {
    match cpp {
        _ if c == cpp => c.into(),
        "" => format!("#ifndef __cplusplus\n{c}#endif\n"),
        _ => format!("#ifndef __cplusplus\n{c}#else\n{cpp}#endif\n"),
    }
}

pub fn assertion(measure: &str, value: u64) -> String {
    format!("_Static_assert({measure} == {value}, \"the library's layout\");\n")
}

pub fn attributes(is_packed: bool, align: Option<u64>) -> String {
    let all = [is_packed.then(|| "__packed__".into()), align.map(|align| format!("__aligned__({align})"))];
    let all: Vec<_> = all.into_iter().flatten().collect();
    if all.is_empty() { String::new() } else { format!(" __attribute__(({}))", all.join(", ")) }
}
