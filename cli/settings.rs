//! The library's `Settings` as flags.

use std::num::ParseIntError;
use std::path::PathBuf;

use downhaul::{
    BuildId, CodeModel, Compression, Env, Export, ExportScope, Format, Icf, Kind, Linkage, Settings, Strip, Target,
    TlsPolicy,
};

macro_rules! settings {
    (#[non_exhaustive] pub struct Settings { $(#[doc = $doc:tt] #[arg $flag:tt] pub $field:ident: $type:ty,)+ }) => {
        #[derive(clap::Args)]
        pub struct Flags {
            $(#[doc = $doc] #[arg $flag] $field: $type,)+
        }

        impl From<Flags> for Settings {
            fn from(flags: Flags) -> Self {
                let mut settings = Self::default();
                $(settings.$field = flags.$field;)+
                settings
            }
        }
    };
}
include!("../api/settings/fields.rs");

/// Decimal, or hexadecimal after `0x`.
fn number(text: &str) -> Result<u64, ParseIntError> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
}
