//! AArch64's build attributes, in which newer assemblers state what the property note does. The layout is in Arm's
//! "Build Attributes for the Arm 64-bit Architecture".

use gimli::Reader as _;

use crate::dwarf::read::slice;

#[derive(Default)]
pub struct BuildAttributes<'a> {
    /// As the bits of the `FEATURE_1_AND` property.
    pub features: u32,
    pub signs_pointers: bool,
    /// The name of a required subsection that downhaul does not understand.
    pub unknown: Option<&'a [u8]>,
}

pub fn read(bytes: &[u8]) -> gimli::Result<BuildAttributes<'_>> {
    const VERSION: &[u8] = b"A";
    const FEATURE_TAGS: u64 = 3;
    let mut found = BuildAttributes::default();
    let mut rest = slice(bytes.strip_prefix(VERSION).unwrap_or_default());
    while !rest.is_empty() {
        let length = rest.read_u32()?;
        let mut subsection = rest.split((length as usize).saturating_sub(4))?;
        let name = subsection.read_null_terminated_slice()?.slice();
        let (is_optional, _kind_of_values) = (subsection.read_u8()? != 0, subsection.read_u8()?);
        if !matches!(name, b"aeabi_feature_and_bits" | b"aeabi_pauthabi") {
            found.unknown = found.unknown.or((!is_optional).then_some(name));
            continue;
        }
        while !subsection.is_empty() {
            let (tag, is_set) = (subsection.read_uleb128()?, subsection.read_uleb128()? != 0);
            if name == b"aeabi_pauthabi" {
                found.signs_pointers |= is_set;
            } else if is_set && tag < FEATURE_TAGS {
                found.features |= 1 << tag;
            }
        }
    }
    Ok(found)
}
