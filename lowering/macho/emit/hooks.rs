//! What an object needs of the system at run time: its constructors and destructors, and thread-locals.

use std::borrow::Cow;

use crate::lowering::macho::machine::Cpu;
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::definition::Definition;
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::Reloc;
use crate::model::object::symbol::{Binding, Hook, Library, SymbolKind};

/// The function that a thread-local's descriptor points to, until dyld replaces it with the real accessor.
pub const BOOTSTRAP: &str = "_tlv_bootstrap";

/// Imports `BOOTSTRAP` if there are thread-locals. `__mod_term_func` is deprecated, so each destructor gets a
/// constructor that registers it with `__cxa_atexit`, as compilers do.
pub fn add_runtime(mut object: Cow<'_, Object>, cpu: Cpu) -> Result<Cow<'_, Object>> {
    if object.symbols.iter().any(|symbol| symbol.kind.is_thread_local() && symbol.place.is_some()) {
        system_function(object.to_mut(), BOOTSTRAP)?;
    }
    for (index, Hook { function, priority }) in object.destructors.clone().into_iter().enumerate() {
        let object = object.to_mut();
        let (register, image) =
            (system_function(object, "__cxa_atexit")?, object.declare("__dso_handle", SymbolKind::Data)?);
        let name = format!("register destructor {index}");
        let definition = registrar(cpu, name, function, image, register);
        let function = object.define(definition.binding(Binding::Local))?;
        object.add_constructor(function, priority)?;
    }
    Ok(object)
}

fn system_function(object: &mut Object, name: &str) -> Result<SymbolId> {
    object.find(name).map_or_else(|| object.import(Library::C, name, SymbolKind::Function), Ok)
}

/// A function that tail-calls `register(destructor, 0, image)`.
fn registrar(cpu: Cpu, name: String, destructor: SymbolId, image: SymbolId, register: SymbolId) -> Definition {
    if cpu == Cpu::X86_64 {
        // mov rdi, destructor; xor esi, esi; lea rdx, image; jmp
        let code =
            [&[0x48, 0x8b, 0x3d, 0, 0, 0, 0][..], &[0x31, 0xf6], &[0x48, 0x8d, 0x15, 0, 0, 0, 0], &[0xe9, 0, 0, 0, 0]];
        return Definition::function(name, code.concat())
            .relocation(3, Reloc::GotLoad, destructor, 0)
            .relocation(12, Reloc::Pc32, image, 0)
            .relocation(17, Reloc::Call, register, 0);
    }
    // adrp x0; ldr x0; mov x1, 0; adrp x2; add x2; b
    let code = [0x9000_0000, 0xf940_0000, 0xd280_0001, 0x9000_0002, 0x9100_0042, 0x1400_0000];
    Definition::function(name, code.map(u32::to_le_bytes).concat())
        .relocation(0, Reloc::GotPage, destructor, 0)
        .relocation(4, Reloc::GotOffsetLoad, destructor, 0)
        .relocation(12, Reloc::Page, image, 0)
        .relocation(16, Reloc::PageOffsetAdd, image, 0)
        .relocation(20, Reloc::Call, register, 0)
}

/// The constructors in running order. Mach-O has no priorities, so `PRIORITY_LABEL` symbols carry them to downhaul's
/// link.
pub fn constructors(object: &Object) -> Vec<Hook> {
    let mut hooks = object.constructors.clone();
    hooks.sort_by_key(|hook| (hook.priority.is_none(), hook.priority));
    hooks
}
