//! RISC-V's names for instruction sets, such as `rv64imac` and `rv32i2p1_m2p0_zicsr2p0`.

use crate::model::target::Arch;

/// The order in which extensions are named, by their letter or by the one after their `z`.
const ORDER: &str = "eigmafdqlcbkjtpvnh";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extension {
    pub name: String,
    pub version: Option<(u32, u32)>,
}

impl Extension {
    pub fn rank(&self) -> (usize, Option<usize>, &str) {
        let place = |letter: &u8| ORDER.bytes().position(|it| it == *letter);
        match self.name.as_bytes() {
            // `e` and `i` rank as equal, since an ISA has only one base.
            [b'e' | b'i'] => (0, None, ""),
            [letter] => (0, place(letter), &self.name),
            [b'z', letter, ..] => (1, place(letter), &self.name),
            _ => (2, None, &self.name),
        }
    }
}

pub fn is_name(name: &str) -> bool {
    let is_known = if name.len() == 1 { ORDER.contains(name) } else { name.starts_with(['z', 's', 'x']) };
    is_known && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
}

pub fn parse(spelling: &str) -> Option<(Arch, Vec<Extension>)> {
    let (arch, rest) = match spelling.split_at_checked(4)? {
        ("rv64", rest) => (Arch::Riscv64, rest),
        ("rv32", rest) => (Arch::Riscv32, rest),
        _ => return None,
    };
    let mut extensions = Vec::new();
    for mut word in rest.starts_with(['i', 'e', 'g']).then_some(rest)?.split('_') {
        while !word.is_empty() {
            let length = if word.starts_with(['z', 's', 'x']) { without_version(word).len() } else { 1 };
            let (name, after) = word.split_at_checked(length).filter(|(name, _)| is_name(name))?;
            let (major, after) = number(after);
            let (minor, after) = match after.strip_prefix('p').map(number) {
                Some((Some(minor), after)) if major.is_some() => (minor, after),
                _ => (0, after),
            };
            extensions.push(Extension { name: name.into(), version: major.map(|major| (major, minor)) });
            word = after;
        }
    }
    Some((arch, extensions))
}

/// Strips a version such as `2p0` from a multi-letter extension, whose name may hold digits but ends with a letter.
fn without_version(word: &str) -> &str {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let rest = word.trim_end_matches(is_digit);
    let major = rest.strip_suffix('p').filter(|major| rest != word && major.ends_with(is_digit));
    major.map_or(rest, |major| major.trim_end_matches(is_digit))
}

fn number(text: &str) -> (Option<u32>, &str) {
    let rest = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    (text[..text.len() - rest.len()].parse().ok(), rest)
}

pub fn spell(arch: Arch, extensions: &[Extension]) -> String {
    let word = |Extension { name, version }: &Extension| match version {
        Some((major, minor)) => format!("{name}{major}p{minor}"),
        None => name.clone(),
    };
    let bits = if arch == Arch::Riscv64 { 64 } else { 32 };
    format!("rv{bits}{}", extensions.iter().map(word).collect::<Vec<_>>().join("_"))
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    #[test]
    fn names_and_versions_are_told_apart() {
        let again = |spelling| parse(spelling).map(|(arch, extensions)| spell(arch, &extensions));
        assert_eq!(again("rv64imac_zifencei").unwrap(), "rv64i_m_a_c_zifencei");
        assert_eq!(again("rv32i2m2p1pzve32x1p0_zvl128b_zcmp1").unwrap(), "rv32i2p0_m2p1_p_zve32x1p0_zvl128b_zcmp1p0");
        assert_eq!([again("rv64"), again("rv128i"), again("rv64iw"), again("rv64ié")], [const { None }; 4]);
    }
}
