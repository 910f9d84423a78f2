//! From source text to a neutral object.

mod syntax;
mod translate;

use std::collections::HashMap;
use std::path::Path;

use cranelift_codegen::Context;
use cranelift_codegen::ir::{AbiParam, Signature, SourceLoc, types};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_module::{DataDescription, DataId, FuncId, FuncOrDataId, Linkage, Module};
use downhaul::{Encoding, Library, Member, Object, Scope, SymbolKind, System, Target, TlsModel};
use downhaul::{Type, TypeId, Unit, Variable};
use downhaul_cranelift::DownhaulModule;
use rayon::prelude::*;

use self::syntax::{Function, Item, Problem};
use self::translate::{Local, Notes, Region};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// What every function needs to know of the program around it.
struct Program<'a> {
    file: &'a str,
    lines: &'a Lines,
    module: DownhaulModule,
    int: TypeId,
    structs: HashMap<&'a str, (TypeId, &'a [&'a str])>,
    names: HashMap<&'a str, Meaning>,
}

#[derive(Clone, Copy)]
enum Meaning {
    /// With its number of parameters.
    Function(FuncId, usize),
    Global(DataId),
    /// With its accessor, since Cranelift cannot reach a thread-local on every target.
    Thread(FuncId),
}

/// Where each line of the source starts.
struct Lines(Vec<usize>);

impl Lines {
    /// The line and column of a byte of the source.
    fn position(&self, at: usize) -> (u32, u32) {
        let line = self.0.partition_point(|&start| start <= at);
        (line as u32, (at - self.0[line - 1]) as u32 + 1)
    }
}

/// Compiles `text`, which is that of `file` as seen from `directory`.
pub fn compile(directory: &Path, file: &Path, text: &str, target: Target) -> Result<Object> {
    let file = &*file.to_string_lossy();
    let mut module = DownhaulModule::new(back_end(target)?)?;
    module.object_mut().add_unit(Unit::new(file).directory(directory.to_string_lossy()).producer("toyc"))?;
    let int = module.object_mut().add_type(Type::base("long long", Encoding::Signed, 8))?;
    let (structs, names) = Default::default();
    let lines = &Lines([0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect());
    let mut program = Program { file, lines, module, int, structs, names };

    let items = syntax::parse(text).map_err(|problem| program.explain(problem))?;
    for (at, item) in &items {
        program.declare(*at, item).map_err(|error| program.explain(Problem(*at, error.to_string())))?;
    }
    // Functions compile on many threads, and join the module in the source's order.
    let functions = items.par_iter().filter_map(|(_, item)| if let Item::Function(f) = item { Some(f) } else { None });
    let compiled: Vec<_> = functions.map(|function| (function, program.compile(function))).collect();
    for (function, result) in compiled {
        let (context, notes) = result?;
        let defined = program.define(function, &context, &notes);
        defined.map_err(|error| program.explain(Problem(function.at, error.to_string())))?;
    }
    Ok(program.module.finish()?)
}

fn back_end(target: Target) -> Result<OwnedTargetIsa> {
    let system = match target.system() {
        System::Darwin => "apple-darwin",
        System::Windows => "pc-windows-msvc",
        _ => "unknown-linux-gnu",
    };
    let mut flags = settings::builder();
    flags.enable("is_pic")?;
    flags.enable("preserve_frame_pointers")?;
    let builder =
        isa::lookup(format!("{}-{system}", target.arch()).parse().map_err(|_| "no back end for the target")?)?;
    Ok(builder.finish(settings::Flags::new(flags))?)
}

impl<'a> Program<'a> {
    fn declare(&mut self, at: usize, item: &'a Item<'a>) -> Result<()> {
        let (name, meaning) = match *item {
            Item::Struct(name, ref fields) => {
                let members = fields.iter().zip(0..).map(|(&field, index)| Member::new(field, self.int, 8 * index));
                let ty = self.module.object_mut().add_type(Type::structure(name, 8 * fields.len() as u64, members))?;
                self.structs.insert(name, (ty, fields));
                return Ok(());
            }
            Item::Global(name, value) => (name, Meaning::Global(self.define_data(at, name, value, false)?)),
            Item::Thread(name, value) => {
                let variable = self.define_data(at, name, value, true)?;
                (name, Meaning::Thread(self.module.declare_tls_accessor(variable, TlsModel::InitialExec)?))
            }
            Item::Extern(name, count) => {
                self.module.object_mut().import(Library::C, name, SymbolKind::Function)?;
                (name, self.declare_function(name, Linkage::Import, count)?)
            }
            Item::Function(Function { name, exported, ref parameters, .. }) => {
                let linkage = if exported { Linkage::Export } else { Linkage::Hidden };
                (name, self.declare_function(name, linkage, parameters.len())?)
            }
        };
        self.names.insert(name, meaning);
        Ok(())
    }

    fn declare_function(&mut self, name: &str, linkage: Linkage, parameters: usize) -> Result<Meaning> {
        Ok(Meaning::Function(self.module.declare_function(name, linkage, &self.signature(parameters))?, parameters))
    }

    fn signature(&self, parameters: usize) -> Signature {
        let int = AbiParam::new(types::I64);
        Signature { params: vec![int; parameters], returns: vec![int], ..self.module.make_signature() }
    }

    fn define_data(&mut self, at: usize, name: &str, value: i64, is_thread_local: bool) -> Result<DataId> {
        let (id, mut data) =
            (self.module.declare_data(name, Linkage::Hidden, true, is_thread_local)?, DataDescription::new());
        data.define(value.to_le_bytes().into());
        self.module.define_data(id, &data)?;
        let line = self.lines.position(at).0;
        self.module.amend(FuncOrDataId::Data(id), |definition| definition.ty(self.int).declared_at(self.file, line))?;
        Ok(id)
    }

    fn compile(&self, function: &Function<'a>) -> Result<(Context, Notes<'a>)> {
        let (code, notes) = translate::function(self, function).map_err(|problem| self.explain(problem))?;
        let mut context = Context::for_function(code);
        context.compile(self.module.isa(), &mut Default::default()).map_err(|error| error.inner)?;
        Ok((context, notes))
    }

    /// A source location is the byte of the source at which a statement starts.
    fn define(&mut self, function: &Function<'a>, context: &Context, notes: &Notes<'a>) -> Result<()> {
        let Some(&Meaning::Function(id, _)) = self.names.get(function.name) else { Err("a variable has its name")? };
        self.module.define_compiled(id, context)?;
        self.module.add_lines(id, context, SourceLoc::new(function.at as u32), |location| {
            let (line, column) = self.lines.position(location.bits() as usize);
            (self.file, line, column)
        })?;
        for each in &notes.parameters {
            self.module.add_variable(id, context, each.slot, self.variable(Variable::parameter, each))?;
        }
        for each in &notes.body.locals {
            self.module.add_variable(id, context, each.slot, self.variable(Variable::local, each))?;
        }
        let scopes = self.scopes(context, &notes.body)?.into_iter();
        Ok(self
            .module
            .amend(FuncOrDataId::Func(id), |it| scopes.fold(it.returns(self.int), |it, scope| it.scope(scope)))?)
    }

    fn variable(&self, new: fn(String, TypeId) -> Variable, local: &Local<'_>) -> Variable {
        new(local.name.into(), local.ty).line(self.lines.position(local.at).0)
    }

    /// The blocks within a region. One that is never reached has no code, and so no scope.
    fn scopes(&self, context: &Context, outer: &Region<'_>) -> Result<Vec<Scope>> {
        let mut scopes = Vec::new();
        for region in &outer.within {
            let code = self.module.code_of(context, |location| region.span.contains(&(location.bits() as usize)))?;
            if !code.is_empty() {
                let mut scope = Scope::block(code);
                for each in &region.locals {
                    scope =
                        scope.variable(self.module.locate(context, each.slot, self.variable(Variable::local, each))?);
                }
                scopes.push(self.scopes(context, region)?.into_iter().fold(scope, Scope::scope));
            }
        }
        Ok(scopes)
    }

    fn explain(&self, Problem(at, message): Problem) -> String {
        let (line, column) = self.lines.position(at);
        format!("{}:{line}:{column}: {message}", self.file)
    }
}
