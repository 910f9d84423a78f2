//! The words that follow `-z`.

use object::elf;

use super::{State, values};
use crate::api::dialect::table::Action::{Checked, Flag, Ignored, Refused};
use crate::api::dialect::table::{Parser, REMOVE, Row, Style, Value};
use crate::lowering::plan::severity::Severity;
use crate::model::error::Result;

const STYLE: Style = Style { prefixes: &[""], separator: b'=', short_prefix: None, greedy: b"", context: "-z " };

const REPORTS: &[(&str, Severity)] =
    &[("none", Severity::Ignore), ("warning", Severity::Warn), ("error", Severity::Fail)];
const VISIBILITIES: &[(&str, elf::SymbolVisibility)] = &[
    ("default", elf::STV_DEFAULT),
    ("protected", elf::STV_PROTECTED),
    ("hidden", elf::STV_HIDDEN),
    ("internal", elf::STV_HIDDEN),
];

pub fn apply(state: &mut State, word: Value<'_>) -> Result<()> {
    Parser::new(&STYLE, &[ROWS]).run(&[word.text.into()], state, State::file)
}

pub const ROWS: &[Row<State>] = &[
    ("now", Flag(|s| s.plan.elf.bind_now = true)),
    ("lazy", Flag(|s| s.plan.elf.bind_now = false)),
    ("relro", Flag(|s| s.plan.elf.relro = true)),
    ("norelro", Flag(|s| s.plan.elf.relro = false)),
    ("defs", Flag(|s| s.plan.unresolved = Some(Severity::Fail))),
    ("undefs", Flag(|s| s.plan.unresolved = Some(Severity::Ignore))),
    ("muldefs", Flag(|s| s.plan.allow_multiple_definition = true)),
    ("execstack", Flag(|s| s.plan.elf.exec_stack = Some(true))),
    ("noexecstack", Flag(|s| s.plan.elf.exec_stack = Some(false))),
    ("stack-size", Checked(|s, value| value.number().map(|size| s.plan.elf.stack_size = size))),
    ("text", Flag(|s| s.plan.elf.text_relocations = false)),
    ("notext textoff", Flag(|s| s.plan.elf.text_relocations = true)),
    ("copyreloc", Flag(|s| s.plan.elf.copy_relocations = true)),
    ("nocopyreloc", Flag(|s| s.plan.elf.copy_relocations = false)),
    ("separate-code", Flag(|s| (s.plan.elf.separate_code, s.plan.elf.separate_segments) = (true, false))),
    ("noseparate-code", Flag(|s| (s.plan.elf.separate_code, s.plan.elf.separate_segments) = (false, false))),
    ("separate-loadable-segments", Flag(|s| s.plan.elf.separate_segments = true)),
    ("pack-relative-relocs", Flag(|s| s.plan.elf.pack_relative_relocs = true)),
    ("nopack-relative-relocs", Flag(|s| s.plan.elf.pack_relative_relocs = false)),
    ("start-stop-gc", Flag(|s| s.plan.elf.start_stop_gc = true)),
    ("nostart-stop-gc", Flag(|s| s.plan.elf.start_stop_gc = false)),
    ("max-page-size", Checked(|s, value| values::page(value).map(|size| s.plan.elf.max_page_size = Some(size)))),
    ("common-page-size", Checked(|s, value| values::page(value).map(|size| s.plan.elf.common_page_size = Some(size)))),
    ("origin", Flag(origin)),
    ("global", Flag(|s| s.plan.elf.flags_1 |= elf::DF_1_GLOBAL.0)),
    ("globalaudit", Flag(|s| s.plan.elf.flags_1 |= elf::DF_1_GLOBAUDIT.0)),
    ("initfirst", Flag(|s| s.plan.elf.flags_1 |= elf::DF_1_INITFIRST.0)),
    ("interpose", Flag(|s| s.plan.elf.flags_1 |= elf::DF_1_INTERPOSE.0)),
    ("loadfltr", Flag(|s| s.plan.elf.flags_1 |= elf::DF_1_LOADFLTR.0)),
    ("nodefaultlib", Flag(|s| s.plan.elf.flags_1 |= elf::DF_1_NODEFLIB.0)),
    ("nodelete", Flag(|s| s.plan.elf.flags_1 |= elf::DF_1_NODELETE.0)),
    ("nodlopen", Flag(|s| s.plan.elf.flags_1 |= elf::DF_1_NOOPEN.0)),
    ("nodump", Flag(|s| s.plan.elf.flags_1 |= elf::DF_1_NODUMP.0)),
    ("ibt", Flag(|s| s.plan.elf.force_features |= elf::GNU_PROPERTY_X86_FEATURE_1_IBT)),
    ("shstk", Flag(|s| s.plan.elf.force_features |= elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK)),
    ("x86-64-baseline", Flag(|s| s.plan.elf.x86_64_levels |= elf::GNU_PROPERTY_X86_ISA_1_BASELINE)),
    ("x86-64-v2", Flag(|s| s.plan.elf.x86_64_levels |= elf::GNU_PROPERTY_X86_ISA_1_V2)),
    ("x86-64-v3", Flag(|s| s.plan.elf.x86_64_levels |= elf::GNU_PROPERTY_X86_ISA_1_V3)),
    ("x86-64-v4", Flag(|s| s.plan.elf.x86_64_levels |= elf::GNU_PROPERTY_X86_ISA_1_V4)),
    ("force-bti", Flag(|s| s.plan.elf.force_features |= elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI)),
    ("pac-plt", Flag(|s| s.plan.elf.signed_stubs = true)),
    ("cet-report", Checked(|s, value| value.choose(REPORTS).map(|it| s.plan.elf.cet_report = it))),
    ("bti-report", Checked(|s, value| value.choose(REPORTS).map(|it| s.plan.elf.bti_report = Some(it)))),
    ("dynamic-undefined-weak", Flag(|s| s.plan.elf.dynamic_undefined_weak = true)),
    ("nodynamic-undefined-weak", Flag(|s| s.plan.elf.dynamic_undefined_weak = false)),
    (
        "start-stop-visibility",
        Checked(|s, value| value.choose(VISIBILITIES).map(|it| s.plan.elf.start_stop_visibility = it)),
    ),
    ("dead-reloc-in-nonalloc", Checked(|s, value| s.plan.elf.tombstones.add(value.text).map_err(|it| value.wrong(it)))),
    ("combreloc nocombreloc keep-text-section-prefix nokeep-text-section-prefix mark-plt nomark-plt", Ignored),
    ("noextern-protected-data noindirect-extern-access nocommon nounique nounique-symbol", Ignored),
    ("force-ibt ibtplt", Refused("use -z ibt")),
    ("retpolineplt indirect-extern-access common unique unique-symbol", Refused(REMOVE)),
    ("call-nop", Refused(REMOVE)),
    ("nognustack rodynamic rel noreloc-overflow wxneeded", Refused(REMOVE)),
    ("nosectionheader report-relative-reloc lam-u48 lam-u57", Refused(REMOVE)),
];

fn origin(state: &mut State) {
    state.plan.elf.flags |= elf::DF_ORIGIN.0;
    state.plan.elf.flags_1 |= elf::DF_1_ORIGIN.0;
}
