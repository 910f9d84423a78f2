//! Call sites: what a function does with an exception that leaves one of its calls.

use std::ops::Range;

use foldhash::HashMap;

use super::Object;
use super::definition::Definition;
use super::ids::SymbolId;
use super::register::Machine;
use super::symbol::{Symbol, SymbolKind};
use crate::model::error::{Problem, Result, problem};
use crate::model::target::Arch;

/// The routine that goes on unwinding after a clean-up. Lowering supplies it where the system has none.
pub const RESUME: &str = "_Unwind_Resume";

/// What happens when an exception leaves a call that ends within a range of a function's code.
///
/// A *landing pad* is entered with the frame and the preserved registers of the call. It finds the exception in `rax`,
/// `x0` or `a0`, and in the low half of `rdx`, `x1` or `a1` the selector of the catch that matched, or 0 for a
/// clean-up. An exception passes straight through a call that is in no call site.
///
/// ```
/// use downhaul::{CallSite, Object, SymbolKind};
///
/// let mut object = Object::new("linux-x86_64".parse()?);
/// let int = object.declare("_ZTIi", SymbolKind::Data)?;
/// let guarded = CallSite::landing(4..9, 20).cleanup();
/// let tried = CallSite::landing(9..14, 32).catch(int, 1).catch_all(2);
/// let in_destructor = CallSite::no_unwind(23..28);
/// # Ok::<(), downhaul::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct CallSite {
    pub(crate) code: Range<u32>,
    /// `None` if the calls must not unwind.
    pub(crate) landing_pad: Option<u32>,
    pub(crate) cleanup: bool,
    pub(crate) catches: Vec<Catch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Catch {
    /// `None` for every exception.
    pub ty: Option<SymbolId>,
    pub selector: u32,
}

impl CallSite {
    /// Calls whose exceptions land at the offset `pad`, for the reasons that the other methods add.
    pub fn landing(code: Range<u32>, pad: u32) -> Self {
        Self { landing_pad: Some(pad), ..Self::no_unwind(code) }
    }

    /// Calls that no exception may leave. One that tries to ends the program.
    pub fn no_unwind(code: Range<u32>) -> Self {
        Self { code, landing_pad: None, cleanup: false, catches: Vec::new() }
    }

    /// Lands every exception that no catch matches. The pad then passes it to [`Object::declare_resume`]'s routine.
    pub fn cleanup(self) -> Self {
        Self { cleanup: true, ..self }
    }

    /// Catches exceptions of a type, unless an earlier catch matches. By default `ty` is a C++ `std::type_info`.
    ///
    /// Within a function, selectors count from 1, and each stands for one type.
    pub fn catch(mut self, ty: SymbolId, selector: u32) -> Self {
        self.catches.push(Catch { ty: Some(ty), selector });
        self
    }

    /// Catches every exception that no earlier catch matches.
    pub fn catch_all(mut self, selector: u32) -> Self {
        self.catches.push(Catch { ty: None, selector });
        self
    }

    pub(crate) fn only_cleans_up(&self) -> bool {
        self.cleanup && self.catches.is_empty()
    }
}

impl Definition {
    /// Adds a function's next call site, in rising order of offset. The function needs a frame.
    ///
    /// downhaul picks the personality, unless [`personality`](Self::personality) names one, with no data.
    pub fn call_site(mut self, site: CallSite) -> Self {
        self.call_sites.push(site);
        self
    }
}

impl Object {
    /// Declares `void _Unwind_Resume(void *exception)`, with which a clean-up ends. It never returns.
    ///
    /// An object with call sites needs no library for it, on any system.
    pub fn declare_resume(&mut self) -> Result<SymbolId> {
        self.declare(RESUME, SymbolKind::Function)
    }
}

/// Checks the call sites of a defined symbol whose other records have been checked.
pub(super) fn check(object: &Object, symbol: &Symbol, sites: &[CallSite]) -> Result<(), Problem> {
    // wasm has no frames to ask for, and lowering refuses its call sites.
    if sites.is_empty() || object.arch() == Arch::Wasm32 {
        return Ok(());
    } else if symbol.frame.is_none() {
        return Err(problem!("only a function with a frame has call sites", "give it one"));
    }
    if let Some(handler) = symbol.handler {
        let name = &object.symbol(handler.personality).name;
        if handler.data.is_some() {
            return Err(problem!("it has both call sites and language-specific data", "keep one"));
        } else if name.starts_with("__gcc_personality_") && !sites.iter().all(CallSite::only_cleans_up) {
            return Err(problem!("its call sites do more than clean up, and {name} does not", "name no personality"));
        }
    }
    let catches = sites.iter().map(|site| site.catches.len()).sum();
    let mut checker = Checker { object, size: symbol.size(), reached: 0, catches, types: HashMap::default() };
    sites.iter().try_for_each(|site| {
        let Range { start, end } = site.code;
        checker.site(site).map_err(|problem| problem.after(format_args!("the call site from {start} to {end}: ")))
    })
}

struct Checker<'o> {
    object: &'o Object,
    size: u64,
    /// The end of the last call site.
    reached: u32,
    /// How many catches the function has, which bounds its table of types.
    catches: usize,
    types: HashMap<u32, Option<SymbolId>>,
}

impl Checker<'_> {
    fn site(&mut self, site: &CallSite) -> Result<(), Problem> {
        let (size, reached) = (self.size, std::mem::replace(&mut self.reached, site.code.end));
        if site.code.is_empty() || site.code.start < reached || u64::from(site.code.end) > size {
            return Err(format!("it must hold some code between offset {reached} and the end, at {size}").into());
        }
        let align = Machine::of(self.object.arch()).instruction_align.into();
        match (site.landing_pad, site.cleanup || !site.catches.is_empty()) {
            (None, true) => return Err("it must not unwind, so it can neither clean up nor catch".into()),
            (Some(_), false) => return Err(problem!("nothing lands on its pad", "add a clean-up or a catch")),
            (Some(pad), _) if pad == 0 || u64::from(pad) >= size || !pad.is_multiple_of(align) => {
                return Err(format!("its landing pad, at {pad}, is no instruction of the function's body").into());
            }
            _ => {}
        }
        if site.catches.iter().rev().skip(1).any(|catch| catch.ty.is_none()) {
            return Err(problem!("a catch follows one of everything, and so never matches", "put it first"));
        }
        site.catches.iter().try_for_each(|&catch| self.catch(catch))
    }

    fn catch(&mut self, Catch { ty, selector }: Catch) -> Result<(), Problem> {
        ty.map(|ty| self.object.expect(ty, SymbolKind::Data)).transpose()?;
        if !(1..=self.catches).contains(&(selector as usize)) {
            return Err(problem!("the selector {selector} is out of range", "number the function's types from 1"));
        } else if *self.types.entry(selector).or_insert(ty) != ty {
            return Err(problem!("the selector {selector} stands for two types", "give each its own"));
        }
        Ok(())
    }
}
