//! Adds to a header what the public files declare and no export needs: types, enumerators and integer macros.

use std::collections::BTreeMap;

use super::definitions::{Definitions, Hint};
use super::names::is_free;
use super::standard::is_cpp_keyword;
use super::support::Need;
use crate::model::c_types::{CType, DataModel, Integer, Rank, Ty};
use crate::model::interface::{Macro, Surface};

/// The public types that belong in a C header. Of what lies in a namespace or a class, only the enums do.
pub fn public_types(Surface { types, public, .. }: &Surface) -> Vec<Ty> {
    let is_global = |ty: Ty| types.label(ty).is_some_and(|label| label.scope.is_empty());
    let all = public.iter().flat_map(|public| &public.types).copied();
    let mut chosen: Vec<_> = all.filter(|&ty| is_global(ty) || matches!(types[ty], CType::Enum(_))).collect();
    // Whichever comes first keeps its enumerators' names.
    chosen.sort_by_key(|&ty| !is_global(ty));
    chosen
}

impl Definitions<'_> {
    /// Defines the public types, and then all that is still only declared.
    pub fn provide_public(&mut self, public: &[Ty]) {
        let types = self.types;
        for &ty in public {
            if let Some(label) = types.label(ty).filter(|label| !label.name.is_empty())
                && self.support.judge(ty, Need::Name).is_ok()
            {
                self.provide(ty, Need::Name, Hint::User(&label.name));
            }
        }
        self.finish();
        // An enum with no tag is given one if it is some declaration's type. The rest need none.
        for &ty in public {
            if let CType::Enum(enumeration) = &types[ty]
                && !enumeration.values.is_empty()
                && !self.spellings.contains_key(&self.key(ty))
            {
                self.enumerators("enum", enumeration);
            }
        }
    }

    /// A `#define` for each macro that has one value. They must follow the declarations, whose words they may share.
    pub fn macros(&self, macros: &BTreeMap<String, Macro>) -> String {
        let is_usable = |name: &str| is_free(name) && !is_cpp_keyword(name) && !self.names.ordinary.contains(name);
        let define = |(name, Macro { values, .. }): (&String, &Macro)| {
            let [value] = values[..] else { return None };
            let line = is_usable(name).then(|| format!("#define {name} {}\n", literal(value, self.types.model)))?;
            // The C library may define a name such as `_POSIX_C_SOURCE` for itself.
            Some(if name.starts_with('_') { format!("#ifndef {name}\n{line}#endif\n") } else { line })
        };
        macros.iter().filter_map(define).collect()
    }
}

fn literal(Integer { value, rank, is_signed }: Integer, model: DataModel) -> String {
    let longs = match rank {
        Rank::Int => "",
        Rank::Long => "L",
        Rank::LongLong => "LL",
    };
    match value {
        _ if !is_signed => format!("{value}U{longs}"),
        0.. => format!("{value}{longs}"),
        // No literal of the type is large enough to negate.
        _ if -value == 1 << (8 * rank.size(model) - 1) => format!("({}{longs} - 1)", value + 1),
        _ => format!("({value}{longs})"),
    }
}
