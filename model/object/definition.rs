//! A function or a variable, built apart from its object.

use super::exceptions::CallSite;
use super::frame::Frame;
use super::ids::{SymbolId, TypeId, UnitId};
use super::position::Position;
use super::reloc::{Reloc, Relocation};
use super::scope::{Description, Scope, Variable};
use super::signature::{Signature, ValueType};
use super::source::{Line, Lines};
use super::symbol::{Binding, Handler, Section, SectionKind, Symbol, SymbolKind};
use super::types::natural_align;

/// A function or a variable with all that is known of it, for [`Object::define`](crate::Object::define).
///
/// It borrows nothing, so many can be built at once on different threads. Offsets count from its first byte.
///
/// ```
/// use downhaul::{Definition, Frame, Object, Reloc};
///
/// let mut object = Object::new("linux-x86_64".parse()?);
/// let count = object.define(Definition::data("count", 7u32.to_le_bytes()))?;
/// // mov eax, [rip + count]; ret
/// let get = Definition::function("get", [0x8b, 0x05, 0, 0, 0, 0, 0xc3])
///     .relocation(2, Reloc::Pc32, count, 0)
///     .lines("count.toy", [(0, 4), (6, 5)])
///     .frame(Frame::new())
///     .export();
/// object.define(get)?;
/// # Ok::<(), downhaul::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a definition does nothing until `Object::define` takes it"]
pub struct Definition {
    pub(crate) symbol: Symbol,
    pub(crate) section: Section,
    pub(super) exported: bool,
    pub(super) leads_comdat: bool,
    pub(super) call_sites: Vec<CallSite>,
}

impl Definition {
    /// A function, aligned to 16 bytes. `name` is the symbol's: a C name, or a mangled one.
    ///
    /// On wasm the code is a body less its size: the locals, the instructions and `end`. It needs a
    /// [`signature`](Self::signature).
    pub fn function(name: impl Into<String>, code: impl Into<Vec<u8>>) -> Self {
        Self::new(name.into(), SymbolKind::Function, Section::new(SectionKind::Code, 16, code.into()))
    }

    /// A variable. Like all data, it is aligned to its size rounded up to a power of two, 16 at most.
    pub fn data(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self::variable_in(SectionKind::Data, name.into(), bytes.into(), 0)
    }

    /// A constant. If it holds addresses, it becomes read-only once the loader has set them.
    pub fn read_only(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self::variable_in(SectionKind::Rodata, name.into(), bytes.into(), 0)
    }

    /// A variable that starts as zeros, and takes no room in the file.
    pub fn zeroed(name: impl Into<String>, size: u64) -> Self {
        Self::variable_in(SectionKind::Zeroed, name.into(), Vec::new(), size)
    }

    /// A variable that starts with these bytes in each thread.
    pub fn thread_local(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self::variable_in(SectionKind::ThreadData, name.into(), bytes.into(), 0)
    }

    /// A variable that starts as zeros in each thread.
    pub fn zeroed_thread_local(name: impl Into<String>, size: u64) -> Self {
        Self::variable_in(SectionKind::ThreadZeroed, name.into(), Vec::new(), size)
    }

    fn variable_in(kind: SectionKind, name: String, bytes: Vec<u8>, zeros: u64) -> Self {
        let align = natural_align(zeros.max(bytes.len() as u64));
        let symbol_kind = if kind.is_thread_local() { SymbolKind::ThreadLocal } else { SymbolKind::Data };
        Self::new(name, symbol_kind, Section { zeros, ..Section::new(kind, align, bytes) })
    }

    fn new(name: String, kind: SymbolKind, section: Section) -> Self {
        Self { symbol: Symbol::new(name, kind), section, exported: false, leads_comdat: false, call_sites: Vec::new() }
    }

    /// Sets the alignment, a power of two.
    pub fn align(mut self, align: u64) -> Self {
        self.section.align = align;
        self
    }

    /// Says what a wasm function takes and returns.
    pub fn signature(mut self, parameters: &[ValueType], results: &[ValueType]) -> Self {
        self.symbol.signature = Some(Signature::new(parameters, results));
        self
    }

    /// Makes the symbol local or weak.
    pub fn binding(mut self, binding: Binding) -> Self {
        self.symbol.binding = binding;
        self
    }

    /// Offers the symbol to other images, under its own name.
    pub fn export(mut self) -> Self {
        self.exported = true;
        self
    }

    /// Lets other objects define the same thing, as for an inline function or a template. A link keeps the first.
    pub fn comdat(mut self) -> Self {
        self.leads_comdat = true;
        self
    }

    /// Keeps or drops this together with `leader`, which is defined in this object with [`comdat`](Self::comdat).
    pub fn comdat_with(mut self, leader: SymbolId) -> Self {
        self.section.comdat = Some(leader);
        self
    }

    /// Makes the field at `offset` refer to exactly `symbol + addend`. Lowering adds whatever bias the format has.
    pub fn relocation(mut self, offset: u32, kind: Reloc, symbol: SymbolId, addend: i64) -> Self {
        self.section.relocations.push(Relocation { offset, kind, symbol, addend });
        self
    }

    /// Maps a function's code to lines of a file, in rising order of offset. A row holds until the next one of any
    /// file, so call this once for each file that the function draws on.
    pub fn lines(mut self, file: impl AsRef<str>, rows: impl IntoIterator<Item = impl Into<Line>>) -> Self {
        let rows = rows.into_iter().map(Into::into).collect();
        self.symbol.lines.push(Lines { file: file.as_ref().into(), rows });
        self
    }

    /// Says how to walk the stack through a function. A leaf that saves nothing has an empty frame.
    pub fn frame(mut self, frame: Frame) -> Self {
        self.symbol.frame = Some(frame.into());
        self
    }

    /// Has the unwinder call `routine` in this function's frame, with the address of the language-specific `data`.
    pub fn personality(mut self, routine: SymbolId, data: Option<SymbolId>) -> Self {
        self.symbol.handler = Some(Handler { personality: routine, data });
        self
    }

    /// Gives the name that the source uses. Debuggers know the definition by that and by the symbol's.
    pub fn source_name(mut self, name: impl Into<String>) -> Self {
        self.description().name = Some(name.into());
        self
    }

    /// Says where the source declares this. For a function it is otherwise the first line.
    pub fn declared_at(mut self, file: impl Into<String>, line: u32) -> Self {
        self.description().declared = Some(Position { file: file.into(), line, column: 0 });
        self
    }

    /// Puts this in another compilation unit than the first.
    pub fn unit(mut self, unit: UnitId) -> Self {
        self.description().unit = Some(unit);
        self
    }

    /// Gives a variable's type, without which a debugger does not show it.
    pub fn ty(mut self, ty: TypeId) -> Self {
        self.description().ty = Some(ty);
        self
    }

    /// Gives the type that a function returns, or `None` for nothing, and declares its parameters complete.
    pub fn returns(mut self, ty: impl Into<Option<TypeId>>) -> Self {
        let description = self.description();
        (description.returns, description.prototyped) = (ty.into(), true);
        self
    }

    /// Lets a function take more arguments than its parameters.
    pub fn variadic(mut self) -> Self {
        self.description().variadic = true;
        self
    }

    /// Adds a function's next parameter, or a local of its outermost scope.
    pub fn variable(mut self, variable: Variable) -> Self {
        self.description().variables.push(variable);
        self
    }

    /// Adds a lexical block or an inlined call to a function.
    pub fn scope(mut self, scope: Scope) -> Self {
        self.description().scopes.extend(scope.into_records());
        self
    }

    fn description(&mut self) -> &mut Description {
        self.symbol.description.get_or_insert_default()
    }
}
