//! COFF's sections and relocations, as MinGW's and Microsoft's compilers write them.

use object::LittleEndian as LE;
use object::pe::{self, ImageSectionHeader};

use super::shared::{self, debug_role, expand_zdebug, forget_ordinary_names, misplaced, read_record, unstatable};
use super::{coff_directives, coff_symbols};
use crate::inspection::lift::faults::{Omissions, damaged, refused};
use crate::inspection::lift::image::has_stem;
use crate::inspection::lift::input::{Form, Hooks, Input, Relocation, Role, Section};
use crate::lowering::constant_time::MARK;
use crate::lowering::link::inputs::lto::check_fat_object;
use crate::lowering::neutral::record;
use crate::lowering::pe::emit::kinds;
use crate::lowering::pe::machine::Machine;
use crate::lowering::pe::read::hook_lists::List;
use crate::lowering::pe::read::table::Table;
use crate::lowering::pe::read::{Sort, number};
use crate::model::error::{DiagnosticKind, Result};
use crate::model::field::Around;
use crate::model::object::symbol::SectionKind;
use crate::model::target::{Arch, Format, System, Target};

/// The stems of the names that say no more than a section's kind does.
const ORDINARY: &[&str] = &[".text", ".data", ".rdata", ".bss", ".tls"];

pub fn read<'a>(bytes: &'a [u8], sort: Sort, to: Option<Target>, omitted: &mut Omissions) -> Result<Input<'a>> {
    let table = Table::parse(bytes, sort).map_err(damaged)?;
    let stated = number::<2>(bytes, if sort == Sort::BigObject { 6 } else { 0 }).unwrap_or(0);
    let arch = match pe::Machine(stated as u16) {
        pe::IMAGE_FILE_MACHINE_AMD64 => Arch::X86_64,
        pe::IMAGE_FILE_MACHINE_ARM64 => Arch::Aarch64,
        pe::IMAGE_FILE_MACHINE_UNKNOWN => return Err(shared::not_relocatable()),
        other => return Err(shared::foreign(format_args!("{other:?}"))),
    };
    let mut input = Input::new(Format::Coff, to.map(|to| to.formats()[0]), arch);
    let mut directives = Vec::new();
    for header in table.headers {
        let name = table.section_name(header).ok_or_else(|| damaged("a section's name is out of place"))?;
        let name = shared::section_name(name)?;
        let contents =
            header.coff_data(bytes).map_err(|()| damaged(format_args!("{name} lies past the file's end")))?;
        match name {
            ".drectve" => directives.push(contents),
            record::SECTION => read_record(&mut input, contents, System::Windows, to)?,
            ".llvm.lto" => check_fat_object("it", contents)?,
            _ => {}
        }
        input.sections.push(section(name, header, contents, input.moves(), omitted)?);
    }
    coff_symbols::read(&mut input, table)?;
    for (index, header) in table.headers.iter().enumerate() {
        if input.sections[index].role != Role::Dropped && header.number_of_relocations.get(LE) != 0 {
            let rows = header.coff_relocations(bytes).map_err(damaged)?;
            input.sections[index].relocations =
                rows.iter().filter_map(|row| relocation(&input, index, row).transpose()).collect::<Result<_>>()?;
        }
    }
    coff_symbols::reach_imports_through_got(&mut input)?;
    forget_ordinary_names(&mut input, ORDINARY);
    coff_directives::read(&mut input, &directives, omitted)?;
    Ok(input)
}

fn section<'a>(
    name: &'a str,
    header: &ImageSectionHeader,
    bytes: &'a [u8],
    moves: bool,
    omitted: &mut Omissions,
) -> Result<Section<'a>> {
    let (flags, is) = (header.characteristics.get(LE), |stem| has_stem(name, stem));
    let role = match debug_role(name, omitted) {
        Some(role) => role,
        None if name == MARK => Role::Dropped,
        None if matches!(name, ".debug$S" | ".debug$T" | ".debug$P") => Role::CodeView,
        // The other sections of CodeView hold hashes of its types.
        None if is(".debug") => Role::Dropped,
        None if name == ".stab" => {
            omitted.debug("sections of stabs", 1);
            Role::Dropped
        }
        None if [".gfids", ".giats", ".gljmp", ".gehcont"].into_iter().any(is) => {
            omitted.add(DiagnosticKind::Hardening, "Control Flow Guard's tables", 1);
            Role::Dropped
        }
        None if flags.intersects(pe::IMAGE_SCN_LNK_REMOVE | pe::IMAGE_SCN_LNK_INFO) || is_for_tools(name) => {
            Role::Dropped
        }
        None if is(".pdata") || is(".eh_frame") => Role::Unwind,
        None if is(".xdata") || is(".gcc_except_table") => Role::OnDemand,
        None => Role::Stated,
    };
    let size = u64::from(header.size_of_raw_data.get(LE));
    let is_zeroed = bytes.is_empty() && (size != 0 || flags.contains(pe::IMAGE_SCN_CNT_UNINITIALIZED_DATA));
    let cannot = |what| Err(refused(format_args!("{name} is {what}, which cannot be stated")));
    let kind = match () {
        () if role == Role::Dropped => return Ok(Section::dropped(name)),
        () if flags.contains(pe::IMAGE_SCN_MEM_SHARED) => return cannot("shared between processes"),
        () if flags.contains(pe::IMAGE_SCN_MEM_WRITE | pe::IMAGE_SCN_MEM_EXECUTE) => {
            return cannot("both writable and executable");
        }
        () if is(".tls") && is_zeroed => SectionKind::ThreadZeroed,
        () if is(".tls") => SectionKind::ThreadData,
        () if is_zeroed => SectionKind::Zeroed,
        () if flags.contains(pe::IMAGE_SCN_MEM_EXECUTE) => SectionKind::Code,
        () if flags.contains(pe::IMAGE_SCN_MEM_WRITE) => SectionKind::Data,
        () => SectionKind::Rodata,
    };
    let mut section = Section { size, align: header.coff_alignment(), ..Section::new(name, role, kind, bytes) };
    expand_zdebug(&mut section, bytes)?;
    if role == Role::Stated {
        // Lowering puts a bare identifier in the middle of its group, as `NAME$m`. Here it sorts first, as `NAME$` does.
        let is_bare = !moves && !name.contains(['.', '$']);
        section.own_name = Some(if is_bare { format!("{name}$") } else { name.into() });
        section.hooks = hooks(name, moves);
    }
    Ok(section)
}

fn is_for_tools(name: &str) -> bool {
    let stems = [
        ".drectve",
        ".stabstr",
        ".sxdata",
        ".voltbl",
        ".chks64",
        ".llvm_addrsig",
        ".llvm",
        ".llvmbc",
        ".llvmcmd",
        ".note",
        ".retplne",
    ];
    stems.into_iter().any(|stem| has_stem(name, stem))
        || name == ".rdata$zzz"
        || name.starts_with(".gnu.lto_")
        || name.starts_with(".gnu.debuglto_")
}

/// A list whose name no priority gives back keeps that name, and with it its turn.
fn hooks(name: &str, moves: bool) -> Option<Hooks> {
    let (list, rest) =
        List::of(name.as_bytes()).filter(|(list, _)| list.holds_constructors() || list.holds_destructors())?;
    let (priority, are_destructors) = (list.priority(rest), list.holds_destructors());
    let is_reversed = list.runs_backwards() || are_destructors;
    (moves || list.section(priority) == name).then_some(Hooks { are_destructors, priority, is_reversed })
}

fn relocation(input: &Input<'_>, index: usize, row: &pe::ImageRelocation) -> Result<Option<Relocation>> {
    let (section, offset, kind) = (&input.sections[index], row.virtual_address.get(LE), row.typ.get(LE));
    // An address in CodeView is an offset in a section, and then the section's number, which an `Image` has no use for.
    let is_offset = Machine::of(input.arch).is_some_and(|machine| kind == machine.section_offset);
    if kind.0 == 0 || section.role == Role::CodeView && !is_offset {
        return Ok(None);
    }
    let (at, symbol) = (u64::from(offset), row.symbol_table_index.get(LE) as usize);
    let wrong = || misplaced(section, at);
    let home = input.symbols.get(symbol).ok_or_else(wrong)?.section().map(|home| input.sections[home].kind);
    // Only a thread-local is worth reaching by its offset in a section that another object has.
    let is_thread_local = home.is_none_or(SectionKind::is_thread_local) && section.kind == SectionKind::Code;
    let held = Machine::of(input.arch).and_then(|machine| machine.row(kind)?.addend(&section.bytes, at).ok());
    let held = held.ok_or_else(wrong)?;
    let code = Around::new(&section.bytes, at).filter(|_| section.kind == SectionKind::Code);
    let found = [is_thread_local, false].into_iter().find_map(|it| kinds::neutral(input.arch, kind, it, code));
    let (kind, bias) = found.ok_or_else(|| unstatable(section, at, format_args!("of type {}", kind.0)))?;
    Ok(Some(Relocation { offset, form: Form::Plain(kind), symbol, addend: held.wrapping_add(bias) }))
}
