//! A symbol's resolution state: how the files so far refer to it and define it. That decides whether it extracts an
//! archive member, and whether it makes an `--as-needed` library needed.

use bitflags::bitflags;

use super::Rules;
use crate::lowering::link::mentions::{Role, Standing};

bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Resolution: u16 {
        /// An object or a setting has a strong reference to the symbol.
        const NEEDED = 1;
        /// An object has a reference that a shared library's definition cannot satisfy.
        const NEEDED_HERE = 1 << 1;
        const NEEDED_BY_LIBRARY = 1 << 2;
        const COMMON = 1 << 3;
        /// An object or a setting defines it strongly.
        const DEFINED = 1 << 4;
        const WEAK = 1 << 5;
        /// A shared library in the link defines it.
        const PROVIDED = 1 << 6;
        /// A shared library in the link defines it as an initialised variable.
        const DATA_PROVIDED = 1 << 7;
        /// It is defined by an as-needed shared library that has not been needed so far.
        const DORMANT = 1 << 8;
        /// It is defined by a shared library that only other libraries load.
        const INDIRECT = 1 << 9;
        /// A named file defines it strongly. This flag and the next two are set when a file is opened, which may be
        /// before the scan comes to the file.
        const DEFINED_BY_NAMED = 1 << 10;
        const DEFINED_BY_OPENED = 1 << 11;
        const NEEDED_BY_OPENED = 1 << 12;

        const NEEDS = Self::NEEDED.bits() | Self::NEEDED_HERE.bits() | Self::NEEDED_BY_LIBRARY.bits() | Self::COMMON.bits();
    }
}

impl Resolution {
    #[inline]
    pub fn of(role: Role) -> Self {
        match role {
            Role::Needs => Self::NEEDED,
            Role::NeedsDefined => Self::NEEDED_HERE,
            Role::Mentions => Self::empty(),
            Role::Defines | Role::DefinesData => Self::DEFINED,
            Role::DefinesWeakly => Self::WEAK,
            Role::Common => Self::COMMON,
            Role::Provides => Self::PROVIDED,
            Role::ProvidesData => Self::PROVIDED.union(Self::DATA_PROVIDED),
        }
    }

    #[inline]
    pub fn of_library(role: Role) -> Self {
        if role == Role::Needs { Self::NEEDED_BY_LIBRARY } else { Self::of(role) }
    }

    pub fn of_indirect(role: Role) -> Self {
        if role.is_definition() { Self::INDIRECT } else { Self::of_library(role) }
    }

    /// Notes a mention in a file that has just been opened, and adds `if_exclusive` for a strong definition. Returns
    /// whether the mention needs a name that no opened file needed or defined before.
    #[inline]
    pub fn note_opened(&mut self, role: Role, if_exclusive: Self) -> bool {
        let is_need = matches!(role, Role::Needs | Role::NeedsDefined);
        let is_first = is_need && !self.intersects(Self::DEFINED_BY_OPENED | Self::NEEDED_BY_OPENED);
        *self |= if role.is_definition() { Self::DEFINED_BY_OPENED } else { Self::empty() };
        *self |= if is_need { Self::NEEDED_BY_OPENED } else { Self::empty() };
        *self |= if role.is_exclusive() { if_exclusive } else { Self::empty() };
        is_first
    }

    /// Whether the symbol is needed or common and has no strong definition, so that a member might yet be extracted.
    pub fn is_unresolved(self) -> bool {
        self.intersects(Self::NEEDS) && !self.contains(Self::DEFINED)
    }

    /// Whether `added` brings a new kind of need to a symbol that has no strong definition.
    #[inline]
    pub fn gains_need_from(self, added: Self) -> bool {
        added.difference(self).intersects(Self::NEEDS) && !self.contains(Self::DEFINED)
    }

    pub fn standing(self, is_lazy: bool) -> Standing {
        match self {
            _ if self.has_definition() => Standing::Defined,
            _ if self.contains(Self::NEEDED_HERE) => Standing::Needed,
            _ if self.intersects(Self::PROVIDED | Self::DORMANT) => Standing::Shared,
            _ if self.contains(Self::NEEDED) => Standing::Needed,
            _ if is_lazy => Standing::Lazy,
            _ => Standing::Unknown,
        }
    }

    fn has_definition(self) -> bool {
        self.intersects(Self::DEFINED | Self::WEAK | Self::COMMON)
    }

    fn is_only_common(self) -> bool {
        self.contains(Self::COMMON) && !self.intersects(Self::DEFINED | Self::DATA_PROVIDED)
    }

    /// Whether to extract a member in which the symbol has this role.
    ///
    /// `is_rescan` says that the command line has been read once already. The member then lies before the reference,
    /// and GNU ld would not extract it, so fewer references count.
    pub fn needs_member(self, role: Role, rules: Rules, is_rescan: bool) -> bool {
        let would_clash = role.is_exclusive() && self.contains(Self::DEFINED_BY_NAMED) && !rules.allows_duplicates;
        if !role.is_definition() || would_clash {
            false
        } else if self.has_definition() {
            // A member is extracted to initialise a common symbol. Fortran's `BLOCK DATA` in a library relies on that.
            role == Role::DefinesData && self.is_only_common() && !is_rescan
        } else if self.contains(Self::NEEDED_HERE) {
            true
        } else if self.contains(Self::PROVIDED) || (is_rescan && self.contains(Self::DORMANT)) {
            false
        } else {
            let libraries_count = !is_rescan || (rules.libraries_reach_back && !self.contains(Self::INDIRECT));
            self.contains(Self::NEEDED) || (self.contains(Self::NEEDED_BY_LIBRARY) && libraries_count)
        }
    }

    /// Whether an `--as-needed` library in which the symbol has this role becomes needed. `is_loaded_anyway` says
    /// whether a library in the link already lists it in `DT_NEEDED`.
    #[inline]
    pub fn needs_library(self, role: Role, is_loaded_anyway: impl Fn() -> bool) -> bool {
        if !role.is_definition() || self.has_definition() {
            return role == Role::ProvidesData && self.is_only_common();
        }
        let is_for_library = self.contains(Self::NEEDED_BY_LIBRARY) && !self.contains(Self::INDIRECT);
        !self.contains(Self::PROVIDED) && (self.contains(Self::NEEDED) || (is_for_library && !is_loaded_anyway()))
    }
}
