//! From source text to a neutral object.

mod describe;
mod frame;
mod syntax;
mod translate;

use std::collections::HashMap;
use std::path::Path;

use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use downhaul::{
    Definition, Encoding, Library, Member, Object, SymbolId, SymbolKind, System, Target, TlsModel, Type, TypeId, Unit,
};
use rayon::prelude::*;

use self::syntax::{Item, Problem};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// What every function needs to know of the program around it.
struct Program<'a> {
    file: &'a str,
    line_starts: Vec<usize>,
    target: Target,
    isa: OwnedTargetIsa,
    int: TypeId,
    structs: HashMap<&'a str, (TypeId, &'a [&'a str])>,
    names: HashMap<&'a str, (SymbolId, Meaning)>,
}

#[derive(Clone, Copy)]
enum Meaning {
    /// With its number of parameters.
    Function(usize),
    Global,
    /// The symbol is its accessor, since Cranelift cannot splice.
    Thread,
}

/// Compiles `text`, which is that of `file` as seen from `directory`.
pub fn compile(directory: &Path, file: &Path, text: &str, target: Target) -> Result<Object> {
    let file = &*file.to_string_lossy();
    let mut object = Object::new(target);
    object.add_unit(Unit::new(file).directory(directory.to_string_lossy()).producer("toyc"))?;
    let int = object.add_type(Type::base("long long", Encoding::Signed, 8))?;
    let (structs, names) = Default::default();
    let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let mut program = Program { file, line_starts, target, isa: back_end(target)?, int, structs, names };

    let items = syntax::parse(text).map_err(|problem| program.explain(problem))?;
    for (at, item) in &items {
        program.declare(&mut object, *at, item).map_err(|error| program.explain(Problem(*at, error.to_string())))?;
    }
    // Functions compile on many threads, and join the object in the source's order.
    let functions = items.par_iter().filter_map(|(_, item)| if let Item::Function(f) = item { Some(f) } else { None });
    let definitions: Vec<_> = functions.map(|function| program.function(function)).collect();
    for definition in definitions {
        object.define(definition?)?;
    }
    Ok(object)
}

/// The system matters only for its calling convention.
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
    fn declare(&mut self, object: &mut Object, at: usize, item: &'a Item<'a>) -> Result<()> {
        let described = |definition: Definition| definition.ty(self.int).declared_at(self.file, self.position(at).0);
        let (name, symbol, meaning) = match *item {
            Item::Struct(name, ref fields) => {
                let members = fields.iter().zip(0..).map(|(&field, index)| Member::new(field, self.int, 8 * index));
                let ty = object.add_type(Type::structure(name, 8 * fields.len() as u64, members))?;
                self.structs.insert(name, (ty, fields));
                return Ok(());
            }
            Item::Global(name, value) => {
                (name, object.define(described(Definition::data(name, value.to_le_bytes())))?, Meaning::Global)
            }
            Item::Thread(name, value) => {
                let variable = object.define(described(Definition::thread_local(name, value.to_le_bytes())))?;
                (
                    name,
                    object.add_tls_accessor(&format!("{name}.address"), variable, TlsModel::InitialExec)?,
                    Meaning::Thread,
                )
            }
            Item::Extern(name, count) => {
                (name, object.import(Library::C, name, SymbolKind::Function)?, Meaning::Function(count))
            }
            Item::Function(ref function) => {
                let symbol = object.declare(function.name, SymbolKind::Function)?;
                (function.name, symbol, Meaning::Function(function.parameters.len()))
            }
        };
        self.names.insert(name, (symbol, meaning));
        Ok(())
    }

    fn function(&self, function: &syntax::Function<'a>) -> Result<Definition> {
        let (code, notes) = translate::function(self, function).map_err(|problem| self.explain(problem))?;
        let mut context = cranelift_codegen::Context::for_function(code);
        let compiled = context.compile(&*self.isa, &mut Default::default()).map_err(|error| error.inner)?;
        describe::definition(self, function, &notes, compiled)
    }

    /// The line and column of a byte of the source.
    fn position(&self, at: usize) -> (u32, u32) {
        let line = self.line_starts.partition_point(|&start| start <= at);
        (line as u32, (at - self.line_starts[line - 1]) as u32 + 1)
    }

    fn explain(&self, Problem(at, message): Problem) -> String {
        let (line, column) = self.position(at);
        format!("{}:{line}:{column}: {message}", self.file)
    }
}
