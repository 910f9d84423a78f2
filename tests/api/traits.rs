//! Asks the compiler which of the usual traits each public type has, since macros and auto traits leave no text.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned as Deserialize;

/// An inherent constant comes before a trait's, but only where its bound holds.
macro_rules! has {
    ($type:path, $trait:ident) => {{
        struct Probe<T>(PhantomData<T>);
        #[allow(dead_code)]
        impl<T: $trait> Probe<T> {
            const HAS: bool = true;
        }
        #[allow(dead_code)]
        trait Otherwise {
            const HAS: bool = false;
        }
        impl<T> Otherwise for Probe<T> {}
        Probe::<$type>::HAS
    }};
}

macro_rules! table {
    (traits: $traits:tt, types: [$($type:path),+ $(,)?]) => {
        /// Those that are asked about.
        pub const ASKED: &[&str] = table!(@names $traits);

        /// By each type's public path.
        pub fn implemented() -> BTreeMap<&'static str, Vec<&'static str>> {
            use downhaul as d;
            BTreeMap::from([$((stringify!($type).trim_start_matches("d::"), table!(@row $type, $traits))),+])
        }
    };
    (@names [$($trait:ident),+ $(,)?]) => { &[$(stringify!($trait)),+] };
    (@row $type:path, [$($trait:ident),+ $(,)?]) => {
        [$(has!($type, $trait).then_some(stringify!($trait))),+].into_iter().flatten().collect()
    };
}

table! {
    traits: [
        Clone, Copy, Debug, Default, Display, FromStr, Error, PartialEq, Eq, PartialOrd, Ord, Hash, Send, Sync, Unpin,
        Serialize, Deserialize,
    ],
    types: [
        d::Arch, d::Binding, d::CallSite,
        d::CodeModel, d::Compression, d::Definition, d::Diagnostic, d::DiagnosticKind, d::Dialect,
        d::Encoding, d::Env, d::Error, d::Export, d::Format, d::Frame, d::Kind, d::Language, d::Library, d::Line,
        d::ExportScope, d::Icf, d::Link, d::Linkage, d::Linked, d::Mapping,
        d::Location, d::Member, d::Object, d::Register, d::Reloc, d::Scope, d::Settings, d::SymbolId, d::SymbolKind,
        d::System, d::Target, d::TlsAccess, d::TlsModel, d::TlsPolicy, d::Type, d::TypeId, d::Unit, d::UnitId,
        d::ValueType, d::Variable, d::DebugCall, d::Convention, d::Operation, d::Storage, d::Variant, d::Warning,
        d::inspect::Change, d::inspect::Difference, d::inspect::Gate, d::inspect::Part, d::inspect::Verdict,
        d::inspect::Timing,
        d::BuildId, d::Strip,
        d::Column, d::Rule,
        d::Merge, d::Selection, d::Width,
        d::inspect::Carrier, d::inspect::Changes, d::inspect::Delta, d::inspect::Dump, d::inspect::Exclusion,
        d::inspect::ExportKind, d::inspect::ExportRow, d::inspect::Exports, d::inspect::Header, d::inspect::HeaderRow,
        d::inspect::Interface, d::inspect::Lift, d::inspect::Lifted,
    ]
}
