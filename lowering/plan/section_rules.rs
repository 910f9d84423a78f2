//! The settings that choose ELF's unloaded sections by a glob. Of the rules that match a section, the last decides.

use std::sync::Arc;

use crate::dwarf::compress::{Codec, Compression};
use crate::exports::glob::Glob;
use crate::model::text::c_number;

#[derive(Clone, Debug)]
pub struct SectionRules<T>(Vec<(Arc<Glob>, T)>);

impl<T> Default for SectionRules<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> SectionRules<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn get(&self, section: &[u8]) -> Option<T> {
        self.0.iter().rfind(|(glob, _)| glob.matches(section)).map(|&(_, value)| value)
    }

    fn add_with(&mut self, rule: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<()> {
        let (glob, value) = rule.rsplit_once('=').filter(|(glob, _)| !glob.is_empty())?;
        self.0.push((Glob::new(glob).into(), parse(value)?));
        Some(())
    }
}

impl SectionRules<u64> {
    /// Adds a rule of `-z dead-reloc-in-nonalloc`.
    pub fn add(&mut self, rule: &str) -> Result<(), &'static str> {
        self.add_with(rule, c_number).ok_or("expected GLOB=NUMBER")
    }
}

impl SectionRules<Codec> {
    /// Adds a rule of `--compress-sections`.
    pub fn add(&mut self, rule: &str) -> Result<(), &'static str> {
        let expected = "expected GLOB=none, GLOB=zlib[:LEVEL] with a level up to 9, or GLOB=zstd[:LEVEL] up to 22";
        self.add_with(rule, codec).ok_or(expected)
    }
}

/// As in lld, level 0 stands for the usual one.
fn codec(text: &str) -> Option<Codec> {
    let (method, level) = text.split_once(':').unwrap_or((text, "0"));
    let (method, level) = (method.parse().ok()?, level.parse::<u8>().ok()?);
    let highest = match method {
        Compression::None => 0,
        Compression::Zlib => 9,
        Compression::Zstd => 22,
    };
    (level <= highest).then(|| if level == 0 { method.into() } else { Codec { method, level } })
}
