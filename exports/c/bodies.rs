//! Writes the bodies of enums, structs and unions.

use foldhash::HashSet;

use super::definitions::{Definitions, Hint, assertion, attributes, either};
use super::layout::Slot;
use super::names::{is_word_character, legal};
use super::standard::{is_cpp_keyword, typedef_header};
use super::support::Need;
use crate::model::c_types::{Enum, Ty};

impl<'t> Definitions<'t> {
    pub(super) fn enumeration(&mut self, ty: Ty, enumeration: &'t Enum, hint: Hint) {
        let Enum { label, base, is_scoped, values } = enumeration;
        let fits = |bits: u64| {
            let all_in = |least: i128| values.iter().all(|(_, value)| (least..least + (1 << bits)).contains(value));
            all_in(0) || all_in(-(1 << (bits - 1)))
        };
        let least_size = [1, 2, 4].into_iter().find(|size| fits(8 * size)).unwrap_or(8);
        let is_packed = base.size < 4;
        let may_pack = !is_scoped && !self.types.model.is_windows;
        let is_natural =
            !values.is_empty() && base.size == if is_packed && may_pack { least_size } else { least_size.max(4) };

        // C11 cannot set an enum's size, so an enum of an unusual size becomes an integer type and an anonymous enum.
        let (head, spelling) = if is_natural && !label.is_system {
            let tag = self.tag(ty, &label.name, hint);
            (format!("enum{} {tag}", attributes(is_packed, None)), format!("enum {tag}"))
        } else {
            self.text.includes.extend(typedef_header(base.spelling, false));
            ("enum".to_owned(), self.integer_for(ty, enumeration))
        };
        if !label.is_system && !values.is_empty() {
            self.enumerators(&head, enumeration);
            self.text.sizes += &assertion(&format!("sizeof({spelling})"), base.size);
        }
        self.spellings.insert(self.key(ty), spelling);
    }

    pub(super) fn enumerators(&mut self, head: &str, Enum { label, is_scoped, values, .. }: &Enum) {
        self.text.body += &format!("\n{head} {{\n");
        for (name, value) in values {
            let name =
                self.names.ordinary(&if *is_scoped { format!("{}_{name}", label.name) } else { name.to_string() });
            self.text.body += &format!("    {name} = {},\n", literal(*value));
        }
        self.text.body += "};\n\n";
    }

    fn integer_for(&mut self, ty: Ty, Enum { label, base, .. }: &'t Enum) -> String {
        if label.is_system || label.name.is_empty() {
            return base.spelling.into();
        }
        let is_alone = self.tags.get(&legal(&label.name)) == Some(&Some(self.support.identities.id(ty)));
        let name = if is_alone { self.names.ordinary(&label.name) } else { self.names.invent(&label.name) };
        self.text.body += &format!("typedef {} {name};\n", base.spelling);
        self.names.typedefs.insert(name.clone());
        // If the source has `typedef enum E E`, the typedef just written serves for it too.
        self.spellings.entry((self.support.identities.id(ty), &label.name)).or_insert(name.clone());
        name
    }

    pub(super) fn record(&mut self, ty: Ty) -> Option<()> {
        let (record, arrangement) = (self.support.identities.definition(ty)?, self.support.arrangement(ty)?);
        let (spelling, fields) = (self.spellings.get(&self.key(ty))?.clone(), self.support.fields(record));
        let (keyword, tag) = spelling.split_once(' ')?;
        let mut words = HashSet::default();
        for (field, _) in &fields {
            self.provide(field.ty, Need::Contents, Hint::User(&format!("{tag}_{}", field.name)));
            let spelled = self.spell(|c| c.declare(field.ty, ""));
            words.extend(spelled.split(|character| !is_word_character(character)).map(str::to_owned));
        }
        // In C++ a member hides a typedef of the same name from the rest of the struct, so `in_cpp` renames the member.
        words.retain(|word| self.names.typedefs.contains(word));
        let own: HashSet<_> = fields.iter().map(|(field, _)| legal(&field.name)).collect();
        let in_cpp = |name: &str| {
            let is_taken =
                is_cpp_keyword(name) || words.contains(name) || name == tag && fields.len() != record.members.len();
            let mut others = (1..).map(|count| if count == 1 { format!("{name}_") } else { format!("{name}_{count}") });
            if is_taken { others.find(|other| !own.contains(other)).unwrap_or_default() } else { name.into() }
        };

        let members = self.members(ty, "    ", &in_cpp)?;
        let attributes = attributes(arrangement.is_packed, arrangement.align);
        self.text.body += &format!("\n{keyword}{attributes} {tag} {{\n{members}}};\n\n");
        self.text.sizes += &assertion(&format!("sizeof({spelling})"), arrangement.extent.size);
        if record.align == Some(arrangement.extent.align) {
            self.text.sizes += &assertion(&format!("_Alignof({spelling})"), arrangement.extent.align);
        }
        if arrangement.is_align_in_doubt {
            let is_misplaced = self.support.misplaced.contains(&self.support.identities.id(ty));
            self.doubts.misplaced.extend((is_misplaced && !arrangement.is_packed).then(|| spelling.clone()));
            self.doubts.alignments.push(spelling.clone());
        }
        for (field, offset) in fields.iter().filter(|(field, offset)| field.width.is_none() && *offset != 0) {
            self.text.offsets += &assertion(&format!("offsetof({spelling}, {})", legal(&field.name)), offset / 8);
        }
        Some(())
    }

    fn members(&mut self, ty: Ty, indent: &str, in_cpp: &dyn Fn(&str) -> String) -> Option<String> {
        let (record, mut text) = (self.support.identities.definition(ty)?, String::new());
        for slot in &self.support.arrangement(ty)?.slots {
            text += &match *slot {
                Slot::Filler(size, width) => {
                    let integer = ["char", "short", "int", "long long"].get(size.trailing_zeros() as usize)?;
                    format!("{indent}unsigned {integer} : {width};\n")
                }
                Slot::Member(index, align) => {
                    let member = &record.members[index];
                    if let Some(inner) = self.support.unnamed_record(member) {
                        let inner_ty = self.types.resolve(member.ty);
                        let arrangement = self.support.arrangement(inner_ty)?;
                        let attributes = attributes(arrangement.is_packed, arrangement.align);
                        let members = self.members(inner_ty, &format!("{indent}    "), in_cpp)?;
                        format!("{indent}{}{attributes} {{\n{members}{indent}}};\n", inner.keyword())
                    } else {
                        let rest = member.width.map_or_else(|| attributes(false, align), |width| format!(" : {width}"));
                        let line =
                            |name: &str| format!("{indent}{}{rest};\n", self.spell(|c| c.declare(member.ty, name)));
                        let name = legal(&member.name);
                        either(&line(&name), &line(&in_cpp(&name)))
                    }
                }
            };
        }
        Some(text)
    }
}

fn literal(value: i128) -> String {
    match i64::try_from(value) {
        Ok(i64::MIN) => format!("{} - 1", i64::MIN + 1),
        Ok(value) => value.to_string(),
        Err(_) => format!("{value}u"),
    }
}
