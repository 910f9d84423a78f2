//! The C header: which exports it admits, and its text.

use super::constants::public_types;
use super::definitions::{Definitions, Doubts, Hint, Text, either};
use super::identity::Identities;
use super::names::{inert, is_free, is_word_character, some_of};
use super::standard::is_cpp_keyword;
use super::support::{Need, Support};
use crate::model::c_types::{CType, Convention, Ty};
use crate::model::interface::{Described, Exclusion, ExportKind, ImageExport, Surface};

/// C11's keywords, each with the rest of the `#define` that translates it when the header is compiled as C++.
const IN_CPP: [(&str, &str); 5] = [
    ("_Alignof", " alignof"),
    ("_Atomic", "(type) std::atomic<type>"),
    ("_Bool", " bool"),
    ("_Static_assert", " static_assert"),
    ("_Thread_local", " thread_local"),
];

const PREAMBLE: &str = "/* A library's exports, as its DWARF describes them. Written by downhaul. */\n";

pub struct Written {
    pub text: String,
    /// For each export, its declaration or why it has none.
    pub rows: Vec<Result<String, Exclusion>>,
    /// The header's assumptions that are worth checking against the source.
    pub warnings: Vec<String>,
}

pub fn write(surface: &Surface) -> Written {
    let Surface { exports, types, .. } = surface;
    let stated: Vec<_> = exports.iter().map(|(export, described)| stated_type(export, described.as_ref())).collect();
    let public = public_types(surface);
    let roots = public.iter().chain(stated.iter().flatten()).copied().collect();
    let mut support = Support::new(Identities::new(types, roots));
    let variables = exports.iter().zip(&stated).filter(|((export, _), _)| export.kind == ExportKind::Data);
    support.find_packed(variables.filter_map(|((export, _), ty)| ty.ok().zip(export.address)));
    let admitted: Vec<_> = stated.into_iter().map(|ty| ty.and_then(|ty| support.admit(ty).map(|()| ty))).collect();
    let judged = || exports.iter().map(|(export, _)| export).zip(&admitted);
    let names = || judged().filter(|(_, verdict)| verdict.is_ok()).map(|(export, _)| export.name.clone());

    let mut definitions = Definitions::new(support, names());
    for (export, &ty) in judged().filter_map(|(export, verdict)| Some((export, verdict.as_ref().ok()?))) {
        let used: Vec<_> =
            if let CType::Function(function) = &types[ty] { function.types().collect() } else { vec![ty] };
        used.into_iter().for_each(|ty| definitions.provide(ty, Need::Contents, Hint::User(&export.name)));
    }
    definitions.provide_public(&public);
    let macros = surface.public.iter().flat_map(|public| &public.macros).map(|it| definitions.macros(it)).collect();

    let declare = |it: &ImageExport, ty| definitions.spell(|c| c.export(ty, &it.name, it.kind == ExportKind::Tls));
    let rows: Vec<_> = judged().map(|(export, verdict)| verdict.map(|ty| declare(export, ty))).collect();
    let (mut declarations, mut excluded) = (String::new(), String::new());
    for ((export, _), row) in exports.iter().zip(&rows) {
        match row {
            Ok(declaration) => declarations += &declared(export, declaration, types.model.is_windows),
            Err(reason) => excluded += &format!("/* Excluded ({reason}): {} */\n", inert(&export.name)),
        }
    }

    let Definitions { text: Text { mut includes, forward, body, sizes, offsets }, doubts, .. } = definitions;
    let is_unstated = |ty| matches!(&types[ty], CType::Function(it) if it.convention == Convention::Unstated);
    let unstated = judged().filter(|(_, verdict)| verdict.is_ok_and(is_unstated)).map(|(it, _)| it.name.clone());
    let (notes, warnings) = tell(&doubts, &unstated.collect::<Vec<_>>());
    includes.extend((!offsets.is_empty()).then_some("stddef.h"));
    let code = paragraphs(&[forward, body, declarations, sizes + &either(&offsets, "")]);
    let includes = includes.iter().map(|header| format!("#include <{header}>\n")).collect();
    let digest = blake3::hash(names().collect::<Vec<_>>().join(" ").as_bytes());
    let guard = format!("DOWNHAUL_{:.16}_H", digest.to_hex().to_uppercase());
    let (open, close) = brackets(&code);
    let head = format!("{PREAMBLE}#ifndef {guard}\n#define {guard}\n");
    let text = paragraphs(&[head, includes, open, code, close, macros, excluded, notes, "#endif\n".into()]);
    Written { text, rows, warnings }
}

/// Returns C comments that list all the header's assumptions, and warnings for those worth checking.
fn tell(doubts: &Doubts, unstated: &[String]) -> (String, Vec<String>) {
    let callbacks = doubts.callbacks.then_some("each pointer to a function");
    let conventions = unstated.iter().map(String::as_str).chain(callbacks).map(|name| ("calling convention", name));
    let alignments = doubts.alignments.iter().map(|name| ("alignment, as packing is not stated", &**name));
    let notes = conventions.chain(alignments).map(|(what, name)| format!("/* Assumed ({what}): {name} */\n")).collect();
    let mut warnings = Vec::new();
    if !unstated.is_empty() {
        warnings.push(format!(
            "nothing in the library shows the calling convention of {}; it is taken to be C's, so check that the \
             source asks for no other",
            some_of(unstated)
        ));
    }
    if !doubts.misplaced.is_empty() {
        warnings.push(format!(
            "the DWARF does not say whether {} is packed, or the struct in which it lies misaligned; the outer one is \
             taken to be, so check the alignments against the source",
            some_of(&doubts.misplaced)
        ));
    }
    (notes, warnings)
}

fn stated_type(export: &ImageExport, described: Option<&Described>) -> Result<Ty, Exclusion> {
    let name = &export.name;
    let is_mangled = name.starts_with("_Z") || name.starts_with("_R") && rustc_demangle::try_demangle(name).is_ok();
    match export.unreachable {
        Some(reason) => Err(reason),
        None if export.kind == ExportKind::Forwarder => Err(Exclusion::Forwarder),
        None if is_mangled || !is_free(name) => Err(Exclusion::NotCName),
        None => described.ok_or(Exclusion::NoDebugInfo)?.ty.ok_or(Exclusion::NoPrototype),
    }
}

fn declared(export: &ImageExport, declaration: &str, is_windows: bool) -> String {
    let import = if is_windows && export.kind == ExportKind::Data { "DOWNHAUL_IMPORT " } else { "" };
    let line = format!("{import}{declaration}\n");
    either(&line, if is_cpp_keyword(&export.name) || export.name == "main" { "" } else { &line })
}

/// The text before and after `code` that lets it compile as C++. Only the macros that `code` uses are defined.
fn brackets(code: &str) -> (String, String) {
    let words: foldhash::HashSet<_> = code.split(|character| !is_word_character(character)).collect();
    let (mut open, mut close) = ("#ifdef __cplusplus\n".to_owned(), "#ifdef __cplusplus\n}\n".to_owned());
    if words.contains("_Atomic") {
        open += "extern \"C++\" {\n#include <atomic>\n}\n";
    }
    for (keyword, meaning) in IN_CPP.iter().filter(|(keyword, _)| words.contains(keyword)) {
        open += &format!("#pragma push_macro(\"{keyword}\")\n#undef {keyword}\n#define {keyword}{meaning}\n");
        close += &format!("#pragma pop_macro(\"{keyword}\")\n");
    }
    open += "extern \"C\" {\n#endif\n";
    close += "#endif\n";
    // Only MSVC gets `dllimport`: MinGW auto-imports data, and warns if a client redeclares it without the attribute.
    if words.contains("DOWNHAUL_IMPORT") {
        open +=
            "#ifdef _MSC_VER\n#define DOWNHAUL_IMPORT __declspec(dllimport)\n#else\n#define DOWNHAUL_IMPORT\n#endif\n";
        close += "#undef DOWNHAUL_IMPORT\n";
    }
    (open, close)
}

fn paragraphs(parts: &[String]) -> String {
    let parts =
        parts.iter().map(|part| part.trim_matches('\n').replace("\n\n\n", "\n\n")).filter(|part| !part.is_empty());
    parts.map(|part| part + "\n").collect::<Vec<_>>().join("\n")
}
