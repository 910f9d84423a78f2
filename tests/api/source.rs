//! Reads the library's public items from its source.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;
use std::path::Path;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Fields, ImplItem, Item, Token, UseTree, Visibility};

use crate::{read, traits};

/// A path from the crate's root.
type Name = Vec<String>;

#[derive(Default)]
struct Crate {
    /// Each with its module.
    items: Vec<(Name, Item)>,
    /// What each `use` stands for.
    aliases: HashMap<Name, Name>,
    public: Vec<Name>,
}

/// By each public path: its definition, and then its members and its trait impls in sorted order.
pub fn public_items() -> BTreeMap<String, Vec<String>> {
    let mut all = Crate::default();
    all.add_file(Path::new("lib.rs"), &[], true);
    let paths: HashMap<_, _> = all.public.iter().map(|name| (all.follow(name.clone()), name.join("::"))).collect();
    let (mut definitions, mut members) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for (module, item) in &all.items {
        let Some(path) = subject(item).and_then(|name| paths.get(&all.follow(absolute(module, &name)))) else {
            continue;
        };
        match item {
            Item::Impl(it) if it.trait_.as_ref().is_some_and(|(path, _)| all.defines_trait(path)) => {}
            Item::Impl(_) | Item::Macro(_) => members.entry(path).or_default().extend(lines(item)),
            _ => _ = definitions.insert(path.clone(), lines(item)),
        }
    }
    for path in paths.values() {
        let mut members = members.remove(path).unwrap_or_default();
        members.sort();
        definitions.get_mut(path).unwrap_or_else(|| panic!("no definition of {path} is found")).extend(members);
    }
    definitions
}

impl Crate {
    fn add_file(&mut self, path: &Path, module: &[String], is_public: bool) {
        let file: syn::File = syn::parse2(without_bodies(read(path).parse().unwrap()))
            .unwrap_or_else(|error| panic!("{}:{}: {error}", path.display(), error.span().start().line));
        self.add_items(file.items, path.parent().unwrap(), module, is_public);
    }

    fn add_items(&mut self, items: Vec<Item>, folder: &Path, module: &[String], is_public: bool) {
        for item in items {
            match item {
                Item::Mod(inner) if inner.ident == "tests" => {}
                Item::Mod(inner) => {
                    let (name, is_public) = (inner.ident.to_string(), is_public && is_pub(&inner.vis));
                    let (folder, module) = (folder.join(&name), [module, &[name]].concat());
                    match inner.content {
                        Some((_, items)) => self.add_items(items, &folder, &module, is_public),
                        None if folder.is_dir() => self.add_file(&folder.join("mod.rs"), &module, is_public),
                        None => self.add_file(&folder.with_extension("rs"), &module, is_public),
                    }
                }
                Item::Use(import) => self.add_use(&import.tree, &[], module, is_public && is_pub(&import.vis)),
                Item::Macro(call) if call.mac.path.is_ident("include") => {
                    let file: syn::LitStr = call.mac.parse_body().unwrap();
                    self.add_file(&folder.join(file.value()), module, is_public);
                }
                Item::Macro(call) if let Ok(syn::File { items, .. }) = call.mac.parse_body() => {
                    self.add_items(items, folder, module, is_public);
                }
                item => {
                    assert!(!is_public || !text(&item).contains("pub "), "define it elsewhere, and `pub use` it here");
                    self.items.push((module.into(), item));
                }
            }
        }
    }

    fn add_use(&mut self, tree: &UseTree, prefix: &[String], module: &[String], is_public: bool) {
        let with = |start: &[String], last: &syn::Ident| [start, &[last.to_string()]].concat();
        let (name, alias) = match tree {
            UseTree::Path(path) => return self.add_use(&path.tree, &with(prefix, &path.ident), module, is_public),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|it| self.add_use(it, prefix, module, is_public));
            }
            UseTree::Glob(_) => return assert!(!is_public, "name each public item"),
            UseTree::Name(it) => (&it.ident, &it.ident),
            UseTree::Rename(it) => (&it.ident, &it.rename),
        };
        self.aliases.insert(with(module, alias), absolute(module, &with(prefix, name)));
        self.public.extend(is_public.then(|| with(module, alias)));
    }

    /// The crate's own traits are all private.
    fn defines_trait(&self, path: &syn::Path) -> bool {
        self.items
            .iter()
            .any(|(_, item)| matches!(item, Item::Trait(it) if path.is_ident(&it.ident) && !is_pub(&it.vis)))
    }

    fn follow(&self, name: Name) -> Name {
        self.aliases.get(&name).filter(|&next| *next != name).map_or(name, |next| self.follow(next.clone()))
    }
}

/// Empties each function, whose statements may be in a syntax that the compiler takes and syn does not.
fn without_bodies(tokens: TokenStream) -> TokenStream {
    let (mut after_fn, mut in_signature) = (false, false);
    let trim = |token| {
        in_signature |= after_fn && matches!(token, TokenTree::Ident(_));
        in_signature &= !matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ';');
        after_fn = matches!(&token, TokenTree::Ident(word) if word == "fn");
        match token {
            TokenTree::Group(block) if block.delimiter() == Delimiter::Brace => {
                let kept = if take(&mut in_signature) { TokenStream::new() } else { without_bodies(block.stream()) };
                let mut trimmed = Group::new(Delimiter::Brace, kept);
                trimmed.set_span(block.span());
                trimmed.into()
            }
            other => other,
        }
    };
    tokens.into_iter().map(trim).collect()
}

fn absolute(module: &[String], path: &[String]) -> Name {
    let mut name = module.to_vec();
    for part in path {
        match &**part {
            "crate" => name.clear(),
            "super" => _ = name.pop(),
            "self" => {}
            _ => name.push(part.clone()),
        }
    }
    name
}

/// What an item defines or adds to. A macro such as `spelled!` names that first.
fn subject(item: &Item) -> Option<Name> {
    let name = match item {
        Item::Struct(it) => it.ident.clone(),
        Item::Enum(it) => it.ident.clone(),
        Item::Type(it) => it.ident.clone(),
        Item::Macro(it) if let Some(TokenTree::Ident(first)) = it.mac.tokens.clone().into_iter().next() => first,
        Item::Impl(it) if let syn::Type::Path(ty) = &*it.self_ty => {
            return Some(ty.path.segments.iter().map(|part| part.ident.to_string()).collect());
        }
        _ => return None,
    };
    Some(vec![name.to_string()])
}

fn lines(item: &Item) -> Vec<String> {
    match item {
        Item::Type(it) => vec![format!("type {}{} = {}", it.ident, text(&it.generics), text(&it.ty))],
        Item::Struct(it) => {
            let (public, private): (Vec<_>, Vec<_>) =
                it.fields.iter().partition(|it| is_pub(&it.vis) && !is_hidden(it));
            let sealed = if private.is_empty() { "" } else { " with private fields" };
            let head = format!("{}struct{}{sealed}", openness(&it.attrs), text(&it.generics));
            [head].into_iter().chain(public.into_iter().map(field)).chain(other_derives(&it.attrs)).collect()
        }
        Item::Enum(it) => {
            let head = format!("{}enum{}", openness(&it.attrs), text(&it.generics));
            [head].into_iter().chain(it.variants.iter().map(variant)).chain(other_derives(&it.attrs)).collect()
        }
        Item::Impl(it) => match &it.trait_ {
            Some((path, _)) if is_asked(path) => Vec::new(),
            Some((path, _)) => vec![format!("impl {}", text(path))],
            None => it.items.iter().filter_map(member).collect(),
        },
        Item::Macro(it) if it.mac.path.is_ident("spelled") => vec![text(&it.mac)],
        _ => Vec::new(),
    }
}

fn field(field: &syn::Field) -> String {
    let name = field.ident.as_ref().map(|name| format!("{name}: ").replace("r#", ""));
    name.unwrap_or_default() + &text(&field.ty)
}

fn variant(variant: &syn::Variant) -> String {
    let fields = variant.fields.iter().filter(|it| !is_hidden(it)).map(field).collect::<Vec<_>>().join(", ");
    let fields = match variant.fields {
        Fields::Named(_) => format!(" {{ {fields} }}"),
        Fields::Unnamed(_) => format!("({fields})"),
        Fields::Unit => fields,
    };
    format!("{}{}{fields}", openness(&variant.attrs), variant.ident)
}

fn member(item: &ImplItem) -> Option<String> {
    match item {
        ImplItem::Fn(it) if is_pub(&it.vis) => Some(text(&it.sig).replace("(mut ", "(").replace(", mut ", ", ")),
        ImplItem::Const(it) if is_pub(&it.vis) => Some(format!("const {}: {}", it.ident, text(&it.ty))),
        _ => None,
    }
}

fn openness(attributes: &[Attribute]) -> &'static str {
    if attributes.iter().any(|it| it.path().is_ident("non_exhaustive")) { "#[non_exhaustive] " } else { "" }
}

/// The derived traits that the compiler is not asked about, and any that a feature adds.
fn other_derives(attributes: &[Attribute]) -> Vec<String> {
    let derives = attributes.iter().filter(|it| it.path().is_ident("derive"));
    let paths =
        derives.flat_map(|it| it.parse_args_with(Punctuated::<syn::Path, Token![,]>::parse_terminated).unwrap());
    let featured = attributes.iter().map(text).filter(|it| it.starts_with("#[cfg_attr(feature"));
    paths.filter(|path| !is_asked(path)).map(|path| format!("derive {}", text(&path))).chain(featured).collect()
}

/// thiserror's derive is also named `Error`, and gives no more than that trait and `Display`.
fn is_asked(path: &syn::Path) -> bool {
    path.segments.last().is_some_and(|last| last.arguments.is_none() && traits::ASKED.iter().any(|it| last.ident == it))
}

fn is_hidden(field: &syn::Field) -> bool {
    field.attrs.iter().any(|it| text(it) == "#[doc(hidden)]")
}

fn is_pub(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}

/// As it is written, on one line.
fn text(syntax: &impl Spanned) -> String {
    let written = syntax.span().source_text().unwrap_or_default();
    written.split_whitespace().collect::<Vec<_>>().join(" ").replace("( ", "(").replace(", )", ")").replace(", }", " }")
}
