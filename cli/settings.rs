//! The library's `Settings` as flags.

use std::path::PathBuf;

use downhaul::{CodeModel, Compression, Env, Export, ExportScope, Format, Kind, Linkage, Settings, Target, TlsPolicy};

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
