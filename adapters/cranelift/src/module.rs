//! The module: its declarations, and the definitions that wait for `finish`.

use std::collections::HashMap;
use std::fmt::{self, Debug};

use anyhow::anyhow;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{self, ExceptionTag, ExternalName, LibCall};
use cranelift_codegen::isa::{self, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{CompiledCode, Context, FinalizedRelocTarget};
use cranelift_module::FuncOrDataId::{self, Data, Func};
use cranelift_module::{DataDescription, DataId, FuncId, Linkage, Module, ModuleDeclarations, ModuleReloc};
use cranelift_module::{ModuleError, ModuleRelocTarget, ModuleResult};
use downhaul::{Binding, Definition, Error, Object, SymbolId, SymbolKind, Target, TlsModel};

use crate::call_sites::{Handler, Handlers, call_sites};
use crate::data;
use crate::frame::{Calls, Prologue};
use crate::relocations::Relocations;
use crate::symbols::Symbols;

/// A [`Module`] that gives a neutral object.
pub struct DownhaulModule {
    isa: OwnedTargetIsa,
    pub(crate) target: Target,
    declarations: ModuleDeclarations,
    symbols: Symbols,
    handlers: Handlers,
    /// A later declaration may still widen a definition's linkage, so these join the object last.
    definitions: HashMap<FuncOrDataId, Definition>,
    /// The keys of `definitions`, in the order in which they were defined.
    order: Vec<FuncOrDataId>,
}

impl DownhaulModule {
    /// An empty module for the target of the ISA's triple. It turns on the setting `unwind_info`, which gives frames.
    pub fn new(isa: OwnedTargetIsa) -> downhaul::Result<Self> {
        let target: Target = isa.triple().to_string().parse()?;
        let isa = with_unwind_info(isa).map_err(|error| Error::in_record("Cranelift's settings", error))?;
        let (declarations, handlers, definitions, order) = Default::default();
        Ok(Self { isa, target, declarations, symbols: Symbols::new(target), handlers, definitions, order })
    }

    /// The neutral object. It fails if a declaration lacks the definition that its linkage promises, or if a definition
    /// cannot be true, as when a relocation lies past its end.
    pub fn finish(mut self) -> downhaul::Result<Object> {
        self.symbols.import_libcalls(&self.declarations);
        let functions = self.declarations.get_functions().map(|(id, _)| Func(id));
        for id in functions.chain(self.declarations.get_data_objects().map(|(id, _)| Data(id))) {
            let (false, Some(symbol)) = (self.definitions.contains_key(&id), self.symbols.get(id)) else { continue };
            match self.linkage(id) {
                Linkage::Import => {}
                Linkage::Preemptible => self.symbols.object.set_binding(symbol, Binding::Weak)?,
                linkage => {
                    let place = format!("{} {}", if let Func(_) = id { "function" } else { "variable" }, self.name(id));
                    return Err(Error::in_record(
                        place,
                        format!("with linkage {linkage:?} it must be defined but is not"),
                    ));
                }
            }
        }
        for id in std::mem::take(&mut self.order) {
            let Some(definition) = self.definitions.remove(&id) else { continue };
            let definition = match self.linkage(id) {
                Linkage::Local => definition.binding(Binding::Local),
                Linkage::Preemptible => definition.binding(Binding::Weak).export(),
                Linkage::Export => definition.export(),
                Linkage::Hidden | Linkage::Import => definition,
            };
            self.symbols.object.define(definition)?;
        }
        Ok(self.symbols.object)
    }

    /// The object, for its units, types, imports and constructors. The module's definitions join it at the finish.
    pub fn object_mut(&mut self) -> &mut Object {
        &mut self.symbols.object
    }

    /// The object's symbol for a declaration, if that is of this module.
    pub fn symbol(&self, id: FuncOrDataId) -> Option<SymbolId> {
        self.symbols.get(id)
    }

    /// Adds to what has been defined: a source name, a type, a scope, a personality, or a frame for raw bytes.
    pub fn amend(&mut self, id: FuncOrDataId, amend: impl FnOnce(Definition) -> Definition) -> ModuleResult<()> {
        self.check_declared(id)?;
        let Some(definition) = self.definitions.remove(&id) else {
            return Err(ModuleError::Backend(anyhow!("{} is not defined yet", self.name(id))));
        };
        self.definitions.insert(id, amend(definition));
        Ok(())
    }

    /// Replaces [`cranelift_module::default_libcall_names`], for the functions that are defined from here on.
    pub fn set_libcall_names(&mut self, names: impl Fn(LibCall) -> String + Send + Sync + 'static) {
        self.symbols.libcall_names = Box::new(names);
    }

    /// Says which exceptions enter the handlers with a tag, or with `None` the default handlers, in the functions that
    /// are defined from here on. Until then no exception matches a tag, and a default handler is a clean-up.
    pub fn set_handler(&mut self, tag: impl Into<Option<ExceptionTag>>, handler: Handler) {
        self.handlers.insert(tag.into(), handler);
    }

    /// Declares `void *NAME.address(void)`, which downhaul defines to return this thread's `variable`. It serves for the
    /// models that Cranelift lacks, and for Windows on AArch64, where it has none.
    pub fn declare_tls_accessor(&mut self, variable: DataId, model: TlsModel) -> ModuleResult<FuncId> {
        let symbol = self.check_declared(Data(variable))?;
        let (name, mut signature) = (format!("{}.address", self.name(Data(variable))), self.make_signature());
        signature.returns.push(ir::AbiParam::new(self.isa.pointer_type()));
        let accessor = self.symbols.object.add_tls_accessor(&name, symbol, model).map_err(backend)?;
        if self.linkage(Data(variable)) == Linkage::Local {
            self.symbols.object.set_binding(accessor, Binding::Local).map_err(backend)?;
        }
        self.declare_function(&name, Linkage::Import, &signature)
    }

    /// Defines a function from a context that has been compiled for [`isa`](Module::isa), on any thread.
    pub fn define_compiled(&mut self, id: FuncId, context: &Context) -> ModuleResult<()> {
        let compiled = compiled(context)?;
        self.check_definable(Func(id))?;
        let relocation = |each: &cranelift_codegen::FinalizedMachReloc| match &each.target {
            FinalizedRelocTarget::ExternalName(ExternalName::TestCase(name)) => {
                Err(ModuleError::Undeclared(name.to_string()))
            }
            _ => Ok(ModuleReloc::from_mach_reloc(each, &context.func, id)),
        };
        let relocations = compiled.buffer.relocs().iter().map(relocation).collect::<ModuleResult<Vec<_>>>()?;
        let mut code = compiled.code_buffer().to_vec();
        let sites = call_sites(&self.symbols, &self.handlers, (&context.func, compiled), &mut code)
            .map_err(ModuleError::Backend)?;
        let prologue = Prologue::new(self.target.arch(), compiled).map_err(ModuleError::Backend)?;
        let may_move_stack = context.func.dfg.signatures.values().any(|callee| callee.call_conv == isa::CallConv::Tail);
        let calls = Calls { have_handlers: !sites.is_empty(), may_move_stack };
        let frame = prologue.frame(self.target.system(), &code, calls);
        let definition = self.function(id, compiled.buffer.alignment.into(), code, &relocations)?.frame(frame);
        self.add(Func(id), sites.into_iter().fold(definition, Definition::call_site));
        Ok(())
    }

    fn function(&mut self, id: FuncId, align: u64, code: Vec<u8>, all: &[ModuleReloc]) -> ModuleResult<Definition> {
        let relocations = Relocations::new(&mut self.symbols, &code, all).map_err(ModuleError::Backend)?;
        let align = align.max(self.isa.function_alignment().minimum.into());
        Ok(relocations.add_to(Definition::function(self.name(Func(id)), code).align(align)))
    }

    fn add(&mut self, id: FuncOrDataId, definition: Definition) {
        self.definitions.insert(id, definition);
        self.order.push(id);
    }

    fn declare(&mut self, id: FuncOrDataId) -> ModuleResult<()> {
        let kind = match id {
            Func(_) => SymbolKind::Function,
            Data(id) if self.declarations.get_data_decl(id).tls => SymbolKind::ThreadLocal,
            Data(_) => SymbolKind::Data,
        };
        let name = self.name(id);
        self.symbols.declare(id, &name, kind).map_err(ModuleError::Backend)
    }

    fn check_declared(&self, id: FuncOrDataId) -> ModuleResult<SymbolId> {
        self.symbols.get(id).ok_or_else(|| ModuleError::Undeclared(ModuleRelocTarget::from(id).to_string()))
    }

    fn check_definable(&self, id: FuncOrDataId) -> ModuleResult<()> {
        self.check_declared(id)?;
        if !self.linkage(id).is_definable() {
            Err(ModuleError::InvalidImportDefinition(self.name(id)))
        } else if self.definitions.contains_key(&id) {
            Err(ModuleError::DuplicateDefinition(self.name(id)))
        } else {
            Ok(())
        }
    }

    fn name(&self, id: FuncOrDataId) -> String {
        match id {
            Func(id) => self.declarations.get_function_decl(id).linkage_name(id).into_owned(),
            Data(id) => self.declarations.get_data_decl(id).linkage_name(id).into_owned(),
        }
    }

    fn linkage(&self, id: FuncOrDataId) -> Linkage {
        match id {
            Func(id) => self.declarations.get_function_decl(id).linkage,
            Data(id) => self.declarations.get_data_decl(id).linkage,
        }
    }
}

impl Module for DownhaulModule {
    fn isa(&self) -> &dyn TargetIsa {
        &*self.isa
    }

    fn declarations(&self) -> &ModuleDeclarations {
        &self.declarations
    }

    fn declare_function(&mut self, name: &str, linkage: Linkage, signature: &ir::Signature) -> ModuleResult<FuncId> {
        check_name(name)?;
        let (id, _) = self.declarations.declare_function(name, linkage, signature)?;
        self.declare(Func(id)).map(|()| id)
    }

    fn declare_anonymous_function(&mut self, signature: &ir::Signature) -> ModuleResult<FuncId> {
        let id = self.declarations.declare_anonymous_function(signature)?;
        self.declare(Func(id)).map(|()| id)
    }

    fn declare_data(&mut self, name: &str, linkage: Linkage, writable: bool, tls: bool) -> ModuleResult<DataId> {
        check_name(name)?;
        // Cranelift's declarations would panic.
        if matches!(self.get_name(name), Some(Data(id)) if self.declarations.get_data_decl(id).tls != tls) {
            return Err(ModuleError::IncompatibleDeclaration(name.into()));
        }
        let (id, _) = self.declarations.declare_data(name, linkage, writable, tls)?;
        self.declare(Data(id)).map(|()| id)
    }

    fn declare_anonymous_data(&mut self, writable: bool, tls: bool) -> ModuleResult<DataId> {
        let id = self.declarations.declare_anonymous_data(writable, tls)?;
        self.declare(Data(id)).map(|()| id)
    }

    fn define_function_with_control_plane(
        &mut self,
        id: FuncId,
        context: &mut Context,
        control: &mut ControlPlane,
    ) -> ModuleResult<()> {
        context.compile(&*self.isa, control)?;
        self.define_compiled(id, context)
    }

    fn define_function_bytes(&mut self, id: FuncId, align: u64, code: &[u8], all: &[ModuleReloc]) -> ModuleResult<()> {
        self.check_definable(Func(id))?;
        let definition = self.function(id, align, code.to_vec(), all)?;
        self.add(Func(id), definition);
        Ok(())
    }

    fn define_data(&mut self, id: DataId, data: &DataDescription) -> ModuleResult<()> {
        self.check_definable(Data(id))?;
        let (name, declared) = (self.name(Data(id)), self.declarations.get_data_decl(id));
        let definition = data::definition(&mut self.symbols, self.target.system(), (&name, declared), data);
        self.add(Data(id), definition.map_err(ModuleError::Backend)?);
        Ok(())
    }
}

impl Debug for DownhaulModule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("DownhaulModule");
        fields.field("target", &self.target).field("declarations", &self.declarations).finish_non_exhaustive()
    }
}

pub(crate) fn compiled(context: &Context) -> ModuleResult<&CompiledCode> {
    context.compiled_code().ok_or_else(|| ModuleError::Backend(anyhow!("the context holds no compiled function")))
}

fn backend(error: Error) -> ModuleError {
    ModuleError::Backend(error.into())
}

/// The message is the one that a user of cranelift-object knows.
fn check_name(name: &str) -> ModuleResult<()> {
    if name.contains('\0') {
        return Err(ModuleError::Backend(anyhow!("Symbol {name:?} has a null byte, which is disallowed")));
    }
    Ok(())
}

fn with_unwind_info(isa: OwnedTargetIsa) -> anyhow::Result<OwnedTargetIsa> {
    if isa.flags().unwind_info() {
        return Ok(isa);
    }
    let mut flags = settings::builder();
    isa.flags().iter().try_for_each(|flag| flags.set(flag.name, &flag.value_string()))?;
    flags.enable("unwind_info")?;
    Ok(isa::Builder::from_target_isa(&*isa).finish(settings::Flags::new(flags))?)
}
