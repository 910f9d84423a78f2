//! A data object as a definition.

use anyhow::{Result, anyhow, bail, ensure};
use cranelift_codegen::binemit::Reloc as Kind;
use cranelift_module::{DataDeclaration, DataDescription, Init};
use downhaul::{Definition, System};

use crate::relocations::Relocations;
use crate::symbols::Symbols;

/// The words that may follow a Mach-O section's name, as the assembler spells them.
const MACHO_TYPES: &str = "regular zerofill cstring_literals 4byte_literals 8byte_literals literal_pointers \
    non_lazy_symbol_pointers lazy_symbol_pointers mod_init_funcs mod_term_funcs coalesced interposing 16byte_literals \
    thread_local_regular thread_local_zerofill thread_local_variables thread_local_variable_pointers \
    thread_local_init_function_pointers";
const MACHO_ATTRIBUTES: &str =
    "pure_instructions no_toc strip_static_syms no_dead_strip live_support self_modifying_code debug";

pub fn definition(
    symbols: &mut Symbols,
    system: System,
    (name, declared): (&str, &DataDeclaration),
    data: &DataDescription,
) -> Result<Definition> {
    let section = data.custom_section.as_deref();
    ensure!(section.is_none() || !declared.tls, "Custom section not supported for TLS");
    if let (Some(section), System::Darwin) = (section, system) {
        check_macho(section).map_err(|what| anyhow!("section `{section}` is not valid for Mach-O target: {what}"))?;
    }
    let relocations: Vec<_> = data.all_relocs(Kind::Abs8).collect();
    // Zeros must not change the kind of a section that they share with other bytes.
    let may_be_zeroed = section.is_none_or(|name| name.starts_with(".bss") || name.contains(",zerofill"));
    let with_bytes = |bytes: Vec<u8>| match (declared.tls, declared.writable) {
        (true, _) => Definition::thread_local(name, bytes),
        (false, true) => Definition::data(name, bytes),
        (false, false) => Definition::read_only(name, bytes),
    };
    let mut definition = match data.init {
        Init::Uninitialized => bail!("the data {name} has no contents; call `define` or `define_zeroinit`"),
        Init::Bytes { ref contents } => with_bytes(contents.to_vec()),
        Init::Zeros { size } if !may_be_zeroed || !relocations.is_empty() => {
            ensure!(u32::try_from(size).is_ok(), "the data {name} is past the limit of {} bytes", u32::MAX);
            with_bytes(vec![0; size])
        }
        Init::Zeros { size } if declared.tls => Definition::zeroed_thread_local(name, size as u64),
        Init::Zeros { size } => Definition::zeroed(name, size as u64),
    };
    if let Some(section) = section {
        // The entries of a registry lie end to end, unless they ask for more.
        definition = definition.section(section).align(1);
    }
    if let Some(align) = data.align {
        definition = definition.align(align);
    }
    if data.used {
        definition = definition.keep();
    }
    Ok(Relocations::new(symbols, &[], &relocations)?.add_to(definition))
}

/// Checks `SEGMENT,SECTION[,TYPE[,ATTRIBUTE+...]]`. The messages are those that a user of cranelift-object knows.
fn check_macho(spelling: &str) -> Result<()> {
    let parts: Vec<_> = spelling.split(',').collect();
    ensure!(parts[0].len() <= 16, "segment name larger than 16 bytes");
    ensure!(parts.len() > 1, "must be segment and section separated by comma");
    ensure!(parts[1].len() <= 16, "section name larger than 16 bytes");
    let types = parts.get(2).map(|&word| ("type", word, MACHO_TYPES));
    let attributes = parts.get(3).into_iter().flat_map(|words| words.split('+'));
    for (what, word, known) in types.into_iter().chain(attributes.map(|word| ("attribute", word, MACHO_ATTRIBUTES))) {
        if !known.split(' ').any(|each| each == word) {
            let (others, last) = known.rsplit_once(' ').unwrap_or_default();
            bail!(
                "unsupported section {what} `{word}`, valid values are `{}` and `{last}`",
                others.replace(' ', "`, `")
            );
        }
    }
    ensure!(parts.len() <= 4, "too many components");
    Ok(())
}
