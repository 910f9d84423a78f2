//! The answers to `--version` and `--help`, which build systems read as well as people.

use super::{State, keywords, mingw, options, values};
use crate::api::dialect::table::{Action, Row, help_lists};

/// Meson and libtool look for `GNU`. Without the `v`, libtool would take this for an ld too old for version scripts.
pub const VERSION: &str = concat!("downhaul v", env!("CARGO_PKG_VERSION"), " (compatible with GNU linkers)\n");

/// The answer to `-v`.
/// CMake passes an option only if it recognizes the linker and its version, so this names a release of GNU ld.
pub const SHORT_VERSION: &str = concat!(
    "downhaul v",
    env!("CARGO_PKG_VERSION"),
    " (compatible with GNU linkers), in place of GNU ld version 2.41\n"
);

/// libtool makes shared libraries only if it finds `: supported targets:` and then ` elf`.
const TARGETS: &str = "downhaul: supported targets: elf64-x86-64 elf64-littleaarch64 elf64-littleriscv \
    elf32-littleriscv pei-x86-64 pei-aarch64-little\n";

/// libtool runs `--help` without `-m`, and builds DLLs only if the output contains `auto-import`.
const MINGW: &str = "After -m i386pep or -m arm64pe, --help lists MinGW's options, such as --enable-auto-import.\n";

pub fn version_and_emulations() -> String {
    format!("{VERSION}  Supported emulations:\n{}", emulations().map(|name| format!("   {name}\n")).collect::<String>())
}

fn emulations() -> impl Iterator<Item = &'static str> {
    values::EMULATIONS.iter().map(|row| row.0).chain(mingw::EMULATIONS.iter().map(|row| row.0))
}

pub fn page() -> String {
    let lists = lists(options::TABLES.iter().copied().flatten(), keywords::ROWS);
    format!(
        "Usage: ld [OPTION]... FILE...\n\n\
         These options mean what they mean to GNU ld, with one dash or two:\n{lists}\n{MINGW}\n{TARGETS}\
         downhaul: supported emulations: {}\n",
        emulations().collect::<Vec<_>>().join(" ")
    )
}

/// The help lines of the options, followed by those of the `-z` keywords.
pub fn lists(options: impl Iterator<Item = &'static Row<State>>, keywords: &'static [Row<State>]) -> String {
    let options = options.map(|row| (&row.1, line(row, " VALUE", |name| if name.len() == 1 { "-" } else { "--" })));
    help_lists(options.chain(keywords.iter().map(|row| (&row.1, line(row, "=VALUE", |_| "-z ")))))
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
