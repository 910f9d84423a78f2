//! Mach-O's load commands and symbols. Each atom becomes a section of the `Input`, and symbols keep their indexes.

use object::macho::{self, Nlist64};
use object::read::macho::{MachHeader as _, Nlist as _, Segment as _};
use object::{LittleEndian, LittleEndian as LE};

use super::macho_relocations;
use super::macho_sections::{self, Divided};
use super::shared::{self, symbol_name};
use crate::inspection::lift::faults::{Omissions, damaged};
use crate::inspection::lift::input::{Home, Input, Reach, Role, Symbol};
use crate::lowering::constant_time::MARK;
use crate::lowering::macho::machine::Cpu;
use crate::lowering::macho::read::Header;
use crate::lowering::macho::read::atoms::PRIORITY_LABEL;
use crate::model::error::{DiagnosticKind, Result};
use crate::model::object::symbol::{Binding, SectionKind, SymbolKind};
use crate::model::target::{Format, Target};

type Nlist = Nlist64<LittleEndian>;

pub fn read<'a>(bytes: &'a [u8], to: Option<Target>, omitted: &mut Omissions) -> Result<Input<'a>> {
    if bytes.first() == Some(&0xce) {
        return Err(shared::foreign("a 32-bit processor"));
    }
    let header = Header::parse(bytes, 0).map_err(damaged)?;
    if header.filetype(LE) != macho::MH_OBJECT {
        return Err(shared::not_relocatable());
    }
    let cpu = cpu(header)?;
    let (mut headers, mut table) = (Vec::new(), None);
    for command in header.load_commands(LE, bytes, 0).map_err(damaged)? {
        let command = command.map_err(damaged)?;
        if let Some((segment, rest)) = command.segment_64().map_err(damaged)? {
            headers.extend(segment.sections(LE, rest).map_err(damaged)?);
        } else if let Some(symtab) = command.symtab().map_err(damaged)? {
            table = Some(symtab.symbols::<Header, _>(LE, bytes).map_err(damaged)?);
        } else if command.cmd() == macho::LC_LINKER_OPTION {
            omitted.add(DiagnosticKind::Input, "requests for libraries", 1);
        }
    }
    if headers.len() > macho::MAX_SECT.into() {
        return Err(damaged("it has more than 255 sections"));
    }
    let table = table.unwrap_or_default();
    let mut own = vec![Vec::new(); headers.len()];
    for sym in table.iter().filter(|sym| !sym.n_type.is_stab() && sym.n_type.typ() == macho::N_SECT) {
        own.get_mut(usize::from(sym.n_sect).wrapping_sub(1))
            .ok_or_else(|| damaged("a symbol is in no section"))?
            .push(sym);
    }
    let mut input = Input::new(Format::Macho, to.map(|to| to.formats()[0]), cpu.arch());
    let is_divisible = header.flags(LE).contains(macho::MH_SUBSECTIONS_VIA_SYMBOLS);
    let mut sections = Vec::new();
    for (header, own) in headers.into_iter().zip(own) {
        sections.push(macho_sections::read(
            &mut input,
            header,
            bytes,
            if is_divisible { &own } else { &[] },
            to,
            omitted,
        )?);
    }
    let mut aliases = Vec::new();
    for sym in table.iter() {
        let symbol = symbol(&mut input, &sections, sym, sym.name(LE, table.strings()).map_err(damaged)?)?;
        let index = input.add_symbol(symbol);
        if !sym.n_type.is_stab() && sym.n_type.typ() == macho::N_INDR {
            let name =
                table.strings().get(sym.n_value.get(LE) as u32).map_err(|()| damaged("an alias has no target"))?;
            aliases.push((index, c_name(name, Binding::Global)?));
        }
    }
    for (index, name) in aliases {
        let target = input.add_symbol(Symbol::new(name, Home::Undefined, Binding::Global));
        input.symbols[index].home = Home::Alias(target);
    }
    macho_relocations::read(&mut input, cpu, &sections, table.len())?;
    Ok(input)
}

fn cpu(header: &Header) -> Result<Cpu> {
    let found = header.cputype(LE);
    match Cpu::ALL.into_iter().find(|cpu| cpu.types().0 == found) {
        Some(Cpu::Arm64) if header.cpusubtype(LE).0 as u8 == macho::CPU_SUBTYPE_ARM64E.0 as u8 => {
            Err(shared::foreign("arm64e"))
        }
        cpu => cpu.ok_or_else(|| shared::foreign(format_args!("{found:?}"))),
    }
}

/// The name less its underscore. A global that has none starts with the byte 1, which tells lowering to add none.
fn c_name(name: &[u8], binding: Binding) -> Result<std::borrow::Cow<'_, str>> {
    match name.strip_prefix(b"_") {
        Some(bare) if name != MARK.as_bytes() && !bare.is_empty() => symbol_name(bare, binding),
        _ if binding == Binding::Local => symbol_name(name, binding),
        _ => Ok(format!("\u{1}{}", symbol_name(name, binding)?).into()),
    }
}

fn symbol<'a>(input: &mut Input<'a>, sections: &[Divided<'a>], sym: &Nlist, name: &'a [u8]) -> Result<Symbol<'a>> {
    if sym.n_type.is_stab() {
        return Ok(Symbol::label("", Home::Nowhere));
    }
    let (desc, value, kind) = (sym.n_desc.get(LE), sym.n_value.get(LE), sym.n_type.typ());
    let is_common = kind == macho::N_UNDF && value != 0;
    let is_weak = match kind {
        macho::N_UNDF => !is_common && desc.contains(macho::N_WEAK_REF),
        _ => desc.contains(macho::N_WEAK_DEF),
    };
    let binding = match sym.n_type.is_ext() {
        false => Binding::Local,
        true if is_weak => Binding::Weak,
        true => Binding::Global,
    };
    let home = match kind {
        macho::N_SECT => {
            let home = sections[usize::from(sym.n_sect) - 1].home_of(input, value);
            home.ok_or_else(|| damaged(format_args!("the symbol {} lies outside its section", name.escape_ascii())))?
        }
        macho::N_ABS => Home::Absolute(value),
        _ if is_common => {
            let natural = value.min(1 << 12).next_power_of_two();
            let align = Some(desc.common_alignment()).filter(|&power| power != 0).map_or(natural, |power| 1 << power);
            input.add_common(SectionKind::Zeroed, value, align)
        }
        _ => Home::Undefined,
    };
    let mut symbol = Symbol::new(c_name(name, binding)?, home, binding);
    // A weak definition that is also a weak reference is one whose address no one compares, and which a link hides.
    let is_private =
        sym.n_type.contains(macho::N_PEXT) || kind == macho::N_SECT && is_weak && desc.contains(macho::N_WEAK_REF);
    symbol.reach = if is_private { Reach::Hidden } else { Reach::Exported };
    symbol.is_common = is_common;
    symbol.is_label = match binding {
        Binding::Local => kind != macho::N_SECT || !name.starts_with(b"_") || name.ends_with(b"$tlv$init"),
        _ => name == b"__tlv_bootstrap" && home == Home::Undefined,
    };
    if let Some(section) = symbol.section().filter(|_| kind == macho::N_SECT).map(|index| &mut input.sections[index]) {
        section.kept |=
            desc.intersects(macho::N_NO_DEAD_STRIP | macho::REFERENCED_DYNAMICALLY) && section.role == Role::Stated;
        if section.kind == SectionKind::Code && !symbol.is_label {
            symbol.kind = Some(SymbolKind::Function);
        }
        if let (Some(hooks), Some(rest)) = (&mut section.hooks, symbol.name.strip_prefix(PRIORITY_LABEL)) {
            hooks.priority = rest.split('$').next().and_then(|number| number.parse().ok());
        }
    }
    Ok(symbol)
}
