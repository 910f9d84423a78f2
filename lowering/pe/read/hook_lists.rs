//! The lists of functions that run as an image is loaded and unloaded, and how their sections' names state priorities.
//!
//! Microsoft's runtimes run `.CRT$X??` sections in the order of their names. MinGW's runs `.ctors` from its end and
//! `.dtors` from its start.

use crate::tls::pe::CALLBACKS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum List {
    MsvcConstructors,
    MsvcDestructors,
    GnuConstructors,
    GnuDestructors,
    /// What Microsoft's runtime runs to set itself up, before any constructor.
    Initialisers,
    /// What the loader calls, through the TLS directory.
    Callbacks,
}

use List::*;

const PREFIXES: [(&[u8], List); 6] = [
    (b".CRT$XC", MsvcConstructors),
    (b".CRT$XT", MsvcDestructors),
    (b".ctors", GnuConstructors),
    (b".dtors", GnuDestructors),
    (b".CRT$XI", Initialisers),
    (CALLBACKS, Callbacks),
];

impl List {
    /// The list that a section of this name is part of, and the rest of the name.
    #[inline]
    pub fn of(section: &[u8]) -> Option<(Self, &[u8])> {
        let (list, rest) = PREFIXES.iter().find_map(|&(prefix, list)| Some((list, section.strip_prefix(prefix)?)))?;
        let is_gnu = matches!(list, GnuConstructors | GnuDestructors);
        (!is_gnu || matches!(rest, [] | [b'.' | b'$', ..])).then_some((list, rest))
    }

    pub fn holds_constructors(self) -> bool {
        matches!(self, MsvcConstructors | GnuConstructors)
    }

    pub fn holds_destructors(self) -> bool {
        matches!(self, MsvcDestructors | GnuDestructors)
    }

    pub fn runs_backwards(self) -> bool {
        self == GnuConstructors
    }

    /// The name of the section for a function of this priority. It sorts correctly among the names that compilers give.
    pub fn section(self, priority: Option<u16>) -> String {
        match (self, priority) {
            (MsvcConstructors, None) => ".CRT$XCU".into(),
            // `init_seg(compiler)` is XCC and counts as 200, and `init_seg(lib)` is XCL and counts as 400.
            (MsvcConstructors, Some(priority @ ..200)) => format!(".CRT$XCA{priority:05}"),
            (MsvcConstructors, Some(priority @ 200..400)) => format!(".CRT$XCC{priority:05}"),
            (MsvcConstructors, Some(priority)) => format!(".CRT$XCT{priority:05}"),
            (MsvcDestructors, None) => ".CRT$XTX".into(),
            (MsvcDestructors, Some(priority)) => format!(".CRT$XTX{:05}", u16::MAX - priority),
            (GnuConstructors, None) => ".ctors".into(),
            (GnuConstructors, Some(priority)) => format!(".ctors.{:05}", u16::MAX - priority),
            (GnuDestructors, None) => ".dtors".into(),
            (GnuDestructors, Some(priority)) => format!(".dtors.{:05}", u16::MAX - priority),
            (Initialisers, _) => ".CRT$XIU".into(),
            (Callbacks, _) => ".CRT$XLM".into(),
        }
    }

    /// The priority that a section's name states. `rest` is the name after the list's prefix, as `of` returns it.
    pub fn priority(self, rest: &[u8]) -> Option<u16> {
        let (&letter, digits) = rest.split_first()?;
        let number = str::from_utf8(digits).ok().and_then(|digits| digits.parse::<u16>().ok());
        match (self, letter, number) {
            (GnuConstructors | GnuDestructors, ..) | (MsvcDestructors, b'U'.., _) => number.map(|it| u16::MAX - it),
            (.., Some(number)) => Some(number),
            (_, ..=b'B', None) => Some(0),
            (_, b'C'..=b'K', None) => Some(200),
            (_, b'L'..=b'T', None) => Some(400),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    #[test]
    fn names_sort_into_the_order_of_running_and_give_their_priorities_back() {
        let ascending = [0, 101, 199, 200, 399, 400, 401, u16::MAX].map(Some).into_iter().chain([None]);
        for list in [MsvcConstructors, MsvcDestructors, GnuConstructors, GnuDestructors] {
            let mut names: Vec<_> = ascending.clone().map(|priority| list.section(priority)).collect();
            let read = names.iter().map(|name| List::of(name.as_bytes()).map(|(it, rest)| (it, it.priority(rest))));
            assert_eq!(read.flatten().collect::<Vec<_>>(), ascending.clone().map(|it| (list, it)).collect::<Vec<_>>());
            if list.runs_backwards() || list.holds_destructors() {
                names.reverse();
            }
            assert!(names.is_sorted(), "{names:?}");
        }
    }
}
