//! A manifest as a tree, and how two of them merge.
//!
//! Windows will not start a program whose manifest states one setting twice. So the elements of which there may be only
//! one are joined, the others are kept side by side, and what two manifests state differently is an error.

use std::collections::BTreeMap;
use std::fmt::Write;

use foldhash::{HashMap, HashSet};
use xml::escape::{escape_str_attribute, escape_str_pcdata};
use xml::name::OwnedName;
use xml::reader::{ParserConfig, XmlEvent};

use crate::model::error::{Problem, problem};
use crate::model::limits::MAX_NESTING;

pub const DECLARATION: &str = "<?xml version='1.0' encoding='UTF-8' standalone='yes'?>\n";

/// The elements that may occur only once in their parent. So may each child of `windowsSettings`.
const SINGLE: &str = "application assemblyIdentity compatibility description msix noInherit noInheritable \
    requestedExecutionLevel requestedPrivileges security trustInfo windowsSettings";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Element {
    name: String,
    namespace: String,
    /// By name and namespace.
    attributes: BTreeMap<(String, String), String>,
    text: String,
    children: Vec<Element>,
}

impl Element {
    /// Parses a manifest, and returns its root element.
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        // Resource compilers may pad the text with zeros. UTF-16 is not trimmed, since its last byte may be zero.
        let is_wide = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
        let end = bytes.iter().rposition(|&byte| byte != 0 || is_wide).map_or(0, |last| last + 1);
        let config = ParserConfig::new().cdata_to_characters(true).allow_multiple_root_elements(false);
        let (mut open, mut root) = (Vec::<Self>::new(), None);
        for event in config.create_reader(&bytes[..end]) {
            match event.map_err(|error| problem!("the manifest is not XML ({error})", "correct it"))? {
                XmlEvent::Doctype { .. } => return Err(problem!("a manifest may have no DOCTYPE", "remove it")),
                XmlEvent::StartElement { .. } if open.len() >= MAX_NESTING => {
                    return Err(problem!("the manifest nests past the limit of {MAX_NESTING}", "correct it"));
                }
                XmlEvent::StartElement { name, attributes, .. } => {
                    let parts = |name: OwnedName| (name.local_name, name.namespace.unwrap_or_default());
                    let attributes = attributes.into_iter().map(|it| (parts(it.name), it.value)).collect();
                    let (name, namespace) = parts(name);
                    open.push(Self { name, namespace, attributes, ..Self::default() });
                }
                XmlEvent::EndElement { .. } => match (open.pop(), open.last_mut()) {
                    (element, Some(parent)) => parent.children.extend(element),
                    (element, None) => root = element,
                },
                XmlEvent::Characters(text) => open.last_mut().into_iter().for_each(|it| it.text += text.trim()),
                _ => {}
            }
        }
        root.filter(|root| root.name == "assembly").ok_or(problem!("a manifest's root is <assembly>", "correct it"))
    }

    pub fn holds(&self, name: &str) -> bool {
        self.name == name || self.children.iter().any(|child| child.holds(name))
    }

    pub fn merge(&mut self, other: Self) -> Result<(), Problem> {
        let name = &self.name;
        let clash = |what: &str, known: &str, new: &str| {
            problem!("{what}<{name}> is `{new}` here, and `{known}` in another manifest", "make them agree")
        };
        for (key, new) in other.attributes {
            let what = format!("{} of ", key.0);
            let known = self.attributes.entry(key).or_insert_with(|| new.clone());
            if *known != new {
                return Err(clash(&what, known, &new));
            }
        }
        if self.text.is_empty() {
            self.text = other.text;
        } else if !other.text.is_empty() && !other.text.eq_ignore_ascii_case(&self.text) && name != "description" {
            return Err(clash("", &self.text, &other.text));
        }

        let is_single = |child: &Self| *name == "windowsSettings" || SINGLE.split(' ').any(|it| it == child.name);
        let singles = self.children.iter().enumerate().filter(|(_, child)| is_single(child));
        let singles: HashMap<_, _> = singles.map(|(index, child)| (child.name.clone(), index)).collect();
        let mut known: HashSet<_> = self.children.iter().cloned().collect();
        for child in other.children {
            match singles.get(&child.name) {
                Some(&index) => self.children[index].merge(child)?,
                None if known.insert(child.clone()) => self.children.push(child),
                None => {}
            }
        }
        Ok(())
    }

    pub fn document(mut self) -> String {
        // The schema has these first, in this order.
        let first = ["noInherit", "noInheritable", "assemblyIdentity"];
        self.children.sort_by_key(|child| first.iter().position(|name| *name == child.name).unwrap_or(first.len()));
        let mut out = String::from(DECLARATION);
        self.write(&mut out, "", 0);
        out
    }

    /// Each element states its own namespace, so that no two manifests' prefixes can clash.
    fn write(&self, out: &mut String, outer_namespace: &str, indent: usize) {
        _ = write!(out, "{:indent$}<{}", "", self.name);
        if self.namespace != outer_namespace {
            _ = write!(out, " xmlns=\"{}\"", escape_str_attribute(&self.namespace));
        }
        for (index, ((name, namespace), value)) in self.attributes.iter().enumerate() {
            let value = escape_str_attribute(value);
            _ = match &**namespace {
                "" => write!(out, " {name}=\"{value}\""),
                xml::namespace::NS_XML_URI => write!(out, " xml:{name}=\"{value}\""),
                _ => write!(out, " xmlns:n{index}=\"{}\" n{index}:{name}=\"{value}\"", escape_str_attribute(namespace)),
            };
        }
        _ = write!(out, ">{}", escape_str_pcdata(&self.text));
        if !self.children.is_empty() {
            out.push('\n');
            self.children.iter().for_each(|child| child.write(out, &self.namespace, indent + 2));
            _ = write!(out, "{:indent$}", "");
        }
        _ = writeln!(out, "</{}>", self.name);
    }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    fn assembly(inside: &str) -> Element {
        Element::parse(format!("<assembly xmlns='v1' xmlns:c='v3'>{inside}</assembly>").as_bytes()).unwrap()
    }

    fn settings(inside: &str) -> String {
        format!("<c:application><c:windowsSettings>{inside}</c:windowsSettings></c:application>")
    }

    #[test]
    fn single_elements_join_and_equal_ones_appear_once() {
        let (dpi, paths) = ("<dpi xmlns='a'>true</dpi>", "<paths xmlns='b' c:note='&lt;'>1 &amp; 2</paths>");
        let [one, two, identity] = ["<file name='1'/>", "<file name='2'/>", "<assemblyIdentity name='x'/>"];
        let mut merged = assembly(&(settings(dpi) + one));
        merged.merge(assembly(&(settings(&[dpi, paths].concat()) + one + two + identity))).unwrap();
        let whole = assembly(&[identity, &settings(&[dpi, paths].concat()), one, two].concat());
        assert_eq!(Element::parse(merged.document().as_bytes()).unwrap(), whole);
    }

    #[test]
    fn contradictions_and_what_is_no_manifest_are_refused() {
        let problem = assembly(&settings("<dpi>true</dpi>")).merge(assembly(&settings("<dpi>false</dpi>")));
        assert!(problem.unwrap_err().into_text().contains("<dpi> is `false` here, and `true`"));
        for text in ["", "<assembly>", "<other/>", "<!DOCTYPE assembly><assembly/>", &"<a>".repeat(10_000)] {
            assert!(Element::parse(text.as_bytes()).is_err(), "{text}");
        }
    }
}
