//! The syntax of the values that link.exe's options share with MinGW's, and with objects' directives.

use object::pe::{self, SectionFlags, Subsystem};

use super::pe::{Header, SectionRule, Sizes};
use crate::model::text::c_number;

impl Header {
    /// `NAME[,MAJOR[.MINOR]]`, or with the colon that MinGW uses.
    pub fn set_subsystem(&mut self, text: &str) -> Parsed<()> {
        let (name, stated) = text.split_once([',', ':']).map_or((text, None), |(name, rest)| (name, Some(rest)));
        let known = SUBSYSTEMS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|row| row.1);
        let subsystem = known.or(name.parse().ok().map(Subsystem));
        self.subsystem = Some(subsystem.ok_or("expected console, windows, native or a kind of efi_ image")?);
        if let Some(stated) = stated {
            self.subsystem_version = version(stated)?.map(Some);
        }
        Ok(())
    }
}

const SUBSYSTEMS: &[(&str, Subsystem)] = &[
    ("console", pe::IMAGE_SUBSYSTEM_WINDOWS_CUI),
    ("windows", pe::IMAGE_SUBSYSTEM_WINDOWS_GUI),
    ("native", pe::IMAGE_SUBSYSTEM_NATIVE),
    ("posix", pe::IMAGE_SUBSYSTEM_POSIX_CUI),
    ("xbox", pe::IMAGE_SUBSYSTEM_XBOX),
    ("boot_application", pe::IMAGE_SUBSYSTEM_WINDOWS_BOOT_APPLICATION),
    ("efi_application", pe::IMAGE_SUBSYSTEM_EFI_APPLICATION),
    ("efi_boot_service_driver", pe::IMAGE_SUBSYSTEM_EFI_BOOT_SERVICE_DRIVER),
    ("efi_runtime_driver", pe::IMAGE_SUBSYSTEM_EFI_RUNTIME_DRIVER),
    ("efi_rom", pe::IMAGE_SUBSYSTEM_EFI_ROM),
];

/// A value, or what is wrong with its text.
pub type Parsed<T> = Result<T, &'static str>;

/// `RESERVE[,COMMIT]`
pub fn sizes(text: &str) -> Parsed<Sizes> {
    let number = |text: &str| c_number(text.trim()).ok_or("expected a number, or two with a comma between");
    match text.split_once(',') {
        Some((reserve, commit)) => Ok((number(reserve)?, Some(number(commit)?))),
        None => Ok((number(text)?, None)),
    }
}

/// `MAJOR[.MINOR]`. Further parts are ignored.
pub fn version(text: &str) -> Parsed<[u16; 2]> {
    let mut parts = text.split('.').map(|part| part.parse().ok());
    let (major, minor) = (parts.next().flatten(), parts.next().unwrap_or(Some(0)));
    major.zip(minor).map(Into::into).ok_or("expected a version, such as 6.2")
}

pub fn image_base(text: &str) -> Parsed<u64> {
    let base = c_number(text).filter(|base| base.is_multiple_of(1 << 16));
    base.ok_or("expected an address that is a multiple of 0x10000")
}

/// `FROM=TO`
pub fn pair(text: &str) -> Parsed<(String, String)> {
    let parts = text.split_once('=').filter(|(from, to)| !from.is_empty() && !to.is_empty());
    parts.map(|(from, to)| (from.into(), to.into())).ok_or("expected two names with `=` between")
}

pub fn alignment(text: &str) -> Parsed<u32> {
    let align = c_number(text).filter(|align| align.is_power_of_two() && (4..=1 << 24).contains(align));
    align.map(|align| align as u32).ok_or("expected a power of two, from 4 to 0x1000000")
}

pub const ACCESS: SectionFlags = pe::IMAGE_SCN_MEM_READ.with(pe::IMAGE_SCN_MEM_WRITE).with(pe::IMAGE_SCN_MEM_EXECUTE);

impl SectionRule {
    /// `NAME,[[!]{DEKPRSW}][,ALIGN=N]`
    pub fn parse(text: &str) -> Parsed<Self> {
        let (name, parts) = text.split_once(',').ok_or("expected a section's name, a comma and its attributes")?;
        Self::of(name, parts)
    }

    pub fn of(name: &str, parts: &str) -> Parsed<Self> {
        let mut rule = Self { name: name.into(), set: SectionFlags(0), clear: SectionFlags(0), align: 1 };
        for part in parts.to_ascii_uppercase().split(',') {
            match part.strip_prefix("ALIGN=") {
                Some(number) => rule.align = alignment(&number.to_ascii_lowercase())?,
                None => rule.add_letters(part)?,
            }
        }
        Ok(rule)
    }

    fn add_letters(&mut self, letters: &str) -> Parsed<()> {
        let mut negated = false;
        for letter in letters.chars() {
            let (flag, on) = match letter {
                '!' => {
                    negated = true;
                    continue;
                }
                'D' => (pe::IMAGE_SCN_MEM_DISCARDABLE, !negated),
                'E' => (pe::IMAGE_SCN_MEM_EXECUTE, !negated),
                'K' => (pe::IMAGE_SCN_MEM_NOT_CACHED, negated),
                'P' => (pe::IMAGE_SCN_MEM_NOT_PAGED, negated),
                'R' => (pe::IMAGE_SCN_MEM_READ, !negated),
                'S' => (pe::IMAGE_SCN_MEM_SHARED, !negated),
                'W' => (pe::IMAGE_SCN_MEM_WRITE, !negated),
                _ => return Err("the attributes are letters from DEKPRSW, each perhaps after `!`"),
            };
            // Granting any of read, write and execute clears the others, unless the rule grants them too.
            self.clear.insert(if on && ACCESS.contains(flag) { ACCESS } else { flag });
            self.set.insert(if on { flag } else { SectionFlags(0) });
            negated = false;
        }
        Ok(())
    }
}
