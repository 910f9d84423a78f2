//! The neutral symbol for each of a module's names.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Result, anyhow, ensure};
use cranelift_codegen::ir::{KnownSymbol, LibCall};
use cranelift_module::{FuncOrDataId, ModuleDeclarations, ModuleRelocTarget};
use downhaul::{Env, Library, Object, SymbolId, SymbolKind, System, Target};

pub type LibcallNames = Box<dyn Fn(LibCall) -> String + Send + Sync>;

pub struct Symbols {
    pub object: Object,
    pub libcall_names: LibcallNames,
    target: Target,
    declared: HashMap<FuncOrDataId, SymbolId>,
    taken: HashSet<SymbolId>,
    /// The library calls that the C library has, each with whether it is of `<math.h>`.
    libcalls: BTreeSet<(String, bool)>,
}

impl Symbols {
    pub fn new(target: Target) -> Self {
        let (object, libcall_names) = (Object::new(target), cranelift_module::default_libcall_names());
        let (declared, taken, libcalls) = Default::default();
        Self { object, libcall_names, target, declared, taken, libcalls }
    }

    pub fn declare(&mut self, id: FuncOrDataId, name: &str, kind: SymbolKind) -> Result<()> {
        if !self.declared.contains_key(&id) {
            let symbol = self.object.declare(name, kind)?;
            ensure!(self.taken.insert(symbol), "{name} is also the name that Cranelift gives an anonymous item");
            self.declared.insert(id, symbol);
        }
        Ok(())
    }

    pub fn get(&self, id: FuncOrDataId) -> Option<SymbolId> {
        self.declared.get(&id).copied()
    }

    pub fn expect(&self, id: FuncOrDataId) -> Result<SymbolId> {
        self.get(id).ok_or_else(|| anyhow!("{} is not declared in this module", ModuleRelocTarget::from(id)))
    }

    /// The symbol that a relocation names, and an offset from it.
    pub fn resolve(&mut self, name: &ModuleRelocTarget) -> Result<(SymbolId, u32)> {
        use cranelift_module::{DataId, FuncId};
        let symbol = match *name {
            ModuleRelocTarget::FunctionOffset(id, offset) => return Ok((self.expect(FuncOrDataId::Func(id))?, offset)),
            ModuleRelocTarget::User { namespace: 0, .. } => self.expect(FuncOrDataId::Func(FuncId::from_name(name)))?,
            ModuleRelocTarget::User { namespace: 1, .. } => self.expect(FuncOrDataId::Data(DataId::from_name(name)))?,
            ModuleRelocTarget::User { .. } => return Err(anyhow!("{name} is neither a function nor data")),
            ModuleRelocTarget::LibCall(libcall) => self.libcall(libcall)?,
            ModuleRelocTarget::KnownSymbol(KnownSymbol::ElfGlobalOffsetTable) => {
                self.object.declare("_GLOBAL_OFFSET_TABLE_", SymbolKind::Data)?
            }
            ModuleRelocTarget::KnownSymbol(KnownSymbol::CoffTlsIndex) => {
                self.object.declare("_tls_index", SymbolKind::Data)?
            }
        };
        Ok((symbol, 0))
    }

    fn libcall(&mut self, libcall: LibCall) -> Result<SymbolId> {
        use LibCall::*;
        let name = (self.libcall_names)(libcall);
        let symbol = self.object.declare(&name, SymbolKind::Function)?;
        let is_math = match libcall {
            Memcpy | Memset | Memmove | Memcmp => false,
            CeilF32 | CeilF64 | FloorF32 | FloorF64 | TruncF32 | TruncF64 | NearestF32 | NearestF64 | FmaF32
            | FmaF64 => true,
            Probestack | ElfTlsGetAddr | ElfTlsGetOffset | X86Pshufb => return Ok(symbol),
        };
        if name == cranelift_module::default_libcall_names()(libcall) {
            self.libcalls.insert((name, is_math));
        }
        Ok(symbol)
    }

    /// Imports the library calls from the C library, so that a link needs no file for what the compiler never named.
    pub fn import_libcalls(&mut self, declarations: &ModuleDeclarations) {
        let system = self.target.system();
        // MinGW keeps most of its mathematics in a static library.
        let has_math = (system, self.target.env()) != (System::Windows, Env::Gnu);
        for (name, is_math) in &self.libcalls {
            let is_shared =
                matches!(system, System::Linux | System::Darwin | System::Windows) && (has_math || !is_math);
            if is_shared && declarations.get_name(name).is_none() {
                // This fails only where the compiler has defined or imported the name through the object itself.
                _ = self.object.import(if *is_math { Library::Math } else { Library::C }, name, SymbolKind::Function);
            }
        }
    }
}
