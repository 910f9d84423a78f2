//! The answers to `--version` and `--help`, which build systems read as well as people.

use super::{State, keywords, options};
use crate::lowering::dialect::table::{Action, Row};

/// Meson and libtool look for `GNU`. Without the `v`, libtool would take this for an ld too old for version scripts.
pub const VERSION: &str = concat!("downhaul v", env!("CARGO_PKG_VERSION"), " (compatible with GNU linkers)\n");

/// libtool makes shared libraries only if it finds `: supported targets:` and then ` elf`.
const TARGETS: &str = "downhaul: supported targets: elf64-x86-64\ndownhaul: supported emulations: elf_x86_64\n";

pub fn page() -> String {
    let (built, ignored) = lists(options::TABLES.iter().copied().flatten(), keywords::ROWS.iter());
    format!(
        "Usage: ld [OPTION]... FILE...\n\n\
         These options mean what they mean to GNU ld, with one dash or two:\n{built}\n\
         These are accepted, and have no effect:\n{ignored}\n{TARGETS}"
    )
}

/// The options that are built, and those that have no effect.
pub fn lists(
    options: impl Iterator<Item = &'static Row<State>> + Clone,
    keywords: impl Iterator<Item = &'static Row<State>> + Clone,
) -> (String, String) {
    let section = |wanted: fn(&Action<State>) -> bool| {
        let (options, keywords) =
            (options.clone().filter(|row| wanted(&row.1)), keywords.clone().filter(|row| wanted(&row.1)));
        let options = options.map(|row| line(row, " VALUE", |name| if name.len() == 1 { "-" } else { "--" }));
        options.chain(keywords.map(|row| line(row, "=VALUE", |_| "-z "))).collect::<String>()
    };
    let built = section(|action| !matches!(action, Action::Ignored | Action::IgnoredValue | Action::Refused(_)));
    (built, section(|action| matches!(action, Action::Ignored | Action::IgnoredValue)))
}

fn line((names, action): &Row<State>, value: &str, prefix: fn(&str) -> &'static str) -> String {
    let value = match action {
        Action::Optional(usual, _) if !usual.is_empty() => "[=VALUE]",
        _ if action.needs_value() => value,
        _ => "",
    };
    let names: Vec<_> = names.split_whitespace().map(|name| format!("{}{name}{value}", prefix(name))).collect();
    format!("  {}\n", names.join(", "))
}
