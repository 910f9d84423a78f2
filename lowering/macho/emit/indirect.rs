//! Indirect functions. dyld calls resolvers only for a dylib's exports, so each becomes a jump through a pointer, with
//! a constructor that asks the resolver and sets the pointer before any other constructor runs.

use std::borrow::Cow;

use crate::lowering::macho::machine::Cpu;
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::definition::Definition;
use crate::model::object::frame::Frame;
use crate::model::object::ids::SymbolId;
use crate::model::object::register::Register;
use crate::model::object::reloc::Reloc;
use crate::model::object::symbol::{Binding, Hook, Symbol, SymbolKind, Visibility};

pub fn lower(mut object: Cow<'_, Object>, cpu: Cpu) -> Result<Cow<'_, Object>> {
    let indirect: Vec<_> = object.symbols().filter(|(_, symbol)| symbol.indirect).map(|(id, _)| id).collect();
    let mut hooks = Vec::new();
    for id in indirect {
        hooks.push(Hook { function: replace(object.to_mut(), id, cpu)?, priority: Some(0) });
    }
    if !hooks.is_empty() {
        object.to_mut().constructors.splice(0..0, hooks);
    }
    Ok(object)
}

/// Moves the symbol's code and records to a local resolver, defines the symbol as the jump, and returns the constructor.
fn replace(object: &mut Object, id: SymbolId, cpu: Cpu) -> Result<SymbolId> {
    let name = object.symbol(id).name.clone();
    let old = std::mem::replace(object.symbol_mut(id), Symbol::new(name.clone(), SymbolKind::Function));
    let is_grouped = old.place.is_some_and(|place| object.sections[place.section].comdat.is_some());
    let binding = if is_grouped && old.binding == Binding::Global { Binding::Weak } else { old.binding };
    let pointer = object.define(Definition::zeroed(format!("pointer to {name}"), 8).binding(Binding::Local))?;
    object.define(jump(cpu, &name, pointer).binding(binding))?;
    object.symbol_mut(id).visibility = old.visibility;

    let resolver_name = format!("resolver of {name}");
    let resolver = object.declare(&resolver_name, SymbolKind::Function)?;
    let (binding, visibility) = (Binding::Local, Visibility::Default);
    *object.symbol_mut(resolver) = Symbol { name: resolver_name, binding, visibility, indirect: false, ..old };
    object.define(constructor(cpu, format!("resolve {name}"), resolver, pointer).binding(Binding::Local))
}

fn jump(cpu: Cpu, name: &str, pointer: SymbolId) -> Definition {
    let definition = match cpu {
        // jmp [pointer]
        Cpu::X86_64 => Definition::function(name, [0xff, 0x25, 0, 0, 0, 0]).relocation(2, Reloc::Pc32, pointer, 0),
        // adrp x16; ldr x16; br x16
        Cpu::Arm64 => {
            Definition::function(name, [0x9000_0010, 0xf940_0210, 0xd61f_0200].map(u32::to_le_bytes).concat())
                .relocation(0, Reloc::Page, pointer, 0)
                .relocation(4, Reloc::PageOffsetMemory, pointer, 0)
        }
    };
    definition.frame(Frame::new())
}

fn constructor(cpu: Cpu, name: String, resolver: SymbolId, pointer: SymbolId) -> Definition {
    if cpu == Cpu::X86_64 {
        // push rbp; mov rbp, rsp; call resolver; mov [pointer], rax; pop rbp; ret
        let code = [0x55, 0x48, 0x89, 0xe5, 0xe8, 0, 0, 0, 0, 0x48, 0x89, 0x05, 0, 0, 0, 0, 0x5d, 0xc3];
        return Definition::function(name, code)
            .relocation(5, Reloc::Call, resolver, 0)
            .relocation(12, Reloc::Pc32, pointer, 0)
            .frame(Frame::new().push(1, Register::RBP).set_frame(4, Register::RBP, 0));
    }
    // stp x29, x30, [sp, -16]!; mov x29, sp; bl resolver; adrp x1; str x0, [x1]; ldp x29, x30, [sp], 16; ret
    let code = [0xa9bf_7bfd, 0x9100_03fd, 0x9400_0000, 0x9000_0001, 0xf900_0020, 0xa8c1_7bfd, 0xd65f_03c0];
    Definition::function(name, code.map(u32::to_le_bytes).concat())
        .relocation(8, Reloc::Call, resolver, 0)
        .relocation(12, Reloc::Page, pointer, 0)
        .relocation(16, Reloc::PageOffsetMemory, pointer, 0)
        .frame(Frame::new().save(4, [Register::X29, Register::X30], -16, 16).set_frame(8, Register::X29, 0))
}
