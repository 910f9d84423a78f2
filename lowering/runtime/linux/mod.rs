//! Linux's runtime: what `crt1.o`, `crtbeginS.o` and `libc_nonshared.a` would bring.
//!
//! A program that has a C library starts in its `__libc_start_main`, which sets up stdio and threads. A static program
//! with none does for itself what a loader and that library would do, in this order:
//!
//! 1. It applies its relative relocations, since the template of its thread-locals may hold addresses.
//! 2. It sets the thread pointer, since an ifunc's resolver may read a thread-local or the stack's canary.
//! 3. It runs the resolvers, and then protects what was relocated.
//! 4. It runs the constructors and `main`, and ends in `exit`.

mod aarch64;
mod forwarder;
mod riscv64;
mod routines;
mod x86_64;

use self::forwarder::{Argument, Forwarder, HANDLE, REGISTRARS};
use self::routines::Routines;
use super::builder::{Builder, Part};
use super::{CXX_FUNCTIONS, MEMORY_FUNCTIONS, Standings, lacks_start_up};
use crate::lowering::libc::{Entry, Flavour, Libc};
use crate::lowering::link::mentions::Standing;
use crate::lowering::neutral::Import;
use crate::lowering::plan::Plan;
use crate::model::error::{Error, Result, problem};
use crate::model::object::Object;
use crate::model::object::definition::Definition;
use crate::model::object::reloc::Reloc;
use crate::model::object::symbol::{Binding, Library, SymbolKind};
use crate::model::target::{Arch, Env, Kind, System, Target};

pub const ENTRY: &str = "_start";
pub const LIBC_START: &str = "__libc_start_main";
/// The one in glibc's archive is for a static PIE alone. At a fixed address, the start-up code has an empty one.
const RELOCATE_STATIC_PIE: &str = "_dl_relocate_static_pie";

/// What compilers use unasked, besides the functions for memory.
const UNASKED: [&str; 5] = ["bcmp", "__cxa_atexit", "__stack_chk_fail", "__stack_chk_guard", "__tls_get_addr"];
/// What else a program with no C library may use. libgcc asks `__getauxval` what the processor has.
const ALONE: [&str; 6] = ["exit", "_exit", "_Exit", "atexit", "getauxval", "__getauxval"];

/// A program header that covers nothing, and has an alignment of 1.
const NO_SEGMENT: [u64; 7] = [0, 0, 0, 0, 0, 0, 1];
/// The size of the table of exit handlers. The listings have it too.
const HANDLERS_SIZE: u64 = 1 << 20;

/// Where the C library is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    Shared,
    StaticGlibc,
    StaticMusl,
    Nowhere,
}

use Home::{Nowhere, Shared, StaticGlibc, StaticMusl};

struct Runtime<'r> {
    plan: &'r Plan,
    arch: Arch,
    libc: Libc,
    home: Home,
    routines: &'static Routines,
    standing: Standings<'r>,
}

/// Whether the link is to get start-up code if it lacks that. In a dialect, the compiler's driver names its own.
pub fn offers_start_up(plan: &Plan) -> bool {
    let is_program = plan.kind == Kind::Bin && plan.target.system == System::Linux;
    is_program && plan.elf.supplies_runtime && plan.entry() == Some(ENTRY)
}

/// A name for which no archive's member may be extracted, since whatever start-up code the link has will define it.
pub fn reserved(plan: &Plan) -> Option<&'static str> {
    (offers_start_up(plan) && plan.is_static()).then_some(RELOCATE_STATIC_PIE)
}

/// What the link lacks, if anything. `imports` are those of its neutral objects.
pub fn object(plan: &Plan, target: Target, standing: Standings<'_>, imports: &[Import]) -> Result<Option<Object>> {
    let routines = match (target.system, target.arch) {
        (System::Linux, Arch::X86_64) => &x86_64::ROUTINES,
        (System::Linux, Arch::Aarch64) => &aarch64::ROUTINES,
        (System::Linux, Arch::Riscv64) => &riscv64::ROUTINES,
        _ => return Ok(None),
    };
    let Some(libc) = Libc::of(target, plan.libc_version) else { return Ok(None) };
    let runtime = Runtime { plan, arch: target.arch, libc, home: home(plan, target, standing), routines, standing };
    let part = |name: &str| runtime.part(name);
    let mut builder = Builder::new(target, &part);
    if offers_start_up(plan) && lacks_start_up(standing, ENTRY) {
        runtime.add_start_up(&mut builder)?;
    }
    if runtime.home == Shared {
        runtime.add_static_part(&mut builder, imports)?;
    }
    Ok(Some(builder.object).filter(|object| object.symbols().next().is_some()))
}

/// With no env, a static program still has a C library if an input holds one.
fn home(plan: &Plan, target: Target, standing: Standings<'_>) -> Home {
    let has = |name| !matches!(standing(name), Standing::Unknown | Standing::Needed);
    match target.env {
        _ if !plan.has_no_loader() => Shared,
        Env::None if !has(LIBC_START) => Nowhere,
        Env::None if has("gnu_get_libc_version") => StaticGlibc,
        Env::None | Env::Musl => StaticMusl,
        _ => StaticGlibc,
    }
}

impl Runtime<'_> {
    fn is_needed(&self, name: &str) -> bool {
        (self.standing)(name) == Standing::Needed
    }

    fn add_start_up(&self, builder: &mut Builder<'_>) -> Result<()> {
        builder.add(ENTRY)?;
        let unasked = MEMORY_FUNCTIONS.into_iter().chain(UNASKED).filter(|name| self.is_needed(name));
        match self.home {
            Shared if (self.standing)(LIBC_START) == Standing::Lazy => {
                let problem = "the C library is an archive, and the program is to have a loader";
                return Err(Error::usage(problem!("{problem}", "use --linkage static or static-pie")));
            }
            Shared => {
                for name in unasked {
                    let kind = if name == "__stack_chk_guard" { SymbolKind::Data } else { SymbolKind::Function };
                    builder.object.import(Library::C, name, kind)?;
                }
            }
            StaticGlibc if self.plan.is_static() => _ = builder.add(RELOCATE_STATIC_PIE)?,
            StaticGlibc => {}
            // musl knows nothing of ifuncs.
            StaticMusl => {
                let resolve = builder.add("__crt_resolve_ifuncs")?;
                builder.object.add_constructor(resolve, Some(0))?;
            }
            Nowhere => {
                let alone = ALONE.into_iter().chain(CXX_FUNCTIONS).filter(|name| self.is_needed(name));
                unasked.chain(alone).try_for_each(|name| builder.add(name).map(drop))?;
            }
        }
        Ok(())
    }

    /// Adds the forwarders that glibc's imports need, and a shared library's `__dso_handle`.
    fn add_static_part(&self, builder: &mut Builder<'_>, imports: &[Import]) -> Result<()> {
        if let Flavour::Glibc(_) = self.libc.flavour {
            let imported = imports.iter().filter(|it| it.version.is_none() && self.libc.has_file(&it.library));
            // A registrar needs no import, since with a compiler's driver it needs no library either.
            let registrars = REGISTRARS.iter().filter(|_| self.plan.elf.supplies_runtime).map(|row| row.0);
            for name in imported.map(|import| &*import.name).chain(registrars) {
                if self.is_needed(name) && forwarder::find(self.libc, name).is_some() {
                    builder.add(name)?;
                }
            }
        }
        if builder.has(HANDLE) || self.is_needed(HANDLE) {
            let handle = builder.object.declare(HANDLE, SymbolKind::Data)?;
            builder.object.hide(handle)?;
            if self.plan.kind == Kind::Shared && (self.standing)(HANDLE) != Standing::Defined {
                return add_handle(builder);
            }
        }
        Ok(())
    }

    fn part(&self, name: &str) -> Part {
        let (routines, home) = (self.routines, self.home);
        Part::listed(match name {
            RELOCATE_STATIC_PIE => routines.nothing,
            _ if (self.standing)(name) == Standing::Defined => return Part::Elsewhere,
            ENTRY if home == Nowhere => routines.start_alone,
            ENTRY => routines.start_in_library,
            "__crt_main" => routines.call_main,
            "__crt_relocate" if matches!(home, Nowhere | StaticMusl) => routines.relocate,
            "__crt_resolve_ifuncs" => routines.resolve_ifuncs,
            "__crt_constructors" => routines.run_constructors,
            "__crt_preinitialisers" if home != Shared => routines.run_preinitialisers,
            "__crt_run_list" => routines.run_list,
            "__crt_destructors" => routines.run_destructors,
            "__crt_destructed" => return Part::zeros(name, 8),
            // The loader or the C library does these, or there is nothing to do.
            "__crt_relocate" | "__crt_preinitialisers" | "_init" | "_fini" => routines.nothing,
            "__crt_getauxval" if home == StaticMusl => return self.forward(("getauxval", &[])),
            "__crt_unload" => return self.forward(("__cxa_finalize", &[Argument::Handle])),
            _ if home == Nowhere => return self.part_alone(name),
            _ => return self.part_of_library(name),
        })
    }

    /// The parts that stand in for a C library.
    fn part_alone(&self, name: &str) -> Part {
        let routines = self.routines;
        Part::listed(match name {
            "__crt_find_segment" => routines.find_segment,
            "__crt_no_segment" => {
                return Part::data(Definition::read_only(name, NO_SEGMENT.map(u64::to_le_bytes).concat()));
            }
            "__crt_set_up_thread" => routines.set_up_thread,
            "__crt_protect" => routines.protect,
            "__crt_auxiliary" => return Part::zeros(name, 8),
            "__crt_getauxval" => routines.getauxval,
            "getauxval" | "__getauxval" => return Part::Same("__crt_getauxval"),
            "__tls_get_addr" => return routines.tls_get_addr.map_or(Part::Elsewhere, Part::listed),
            "__crt_exit_at_once" => routines.exit_at_once,
            _ => return portable_part(routines, name, self.standing),
        })
    }

    /// A forwarder, or a function of the shared C library.
    fn part_of_library(&self, name: &str) -> Part {
        match forwarder::find(self.libc, name) {
            _ if self.home != Shared => Part::Elsewhere,
            Some(forwarder) => self.forward(forwarder),
            None if self.libc.entry(name) == Entry::Exported => Part::Import,
            None => Part::Elsewhere,
        }
    }

    fn forward(&self, (callee, arguments): Forwarder) -> Part {
        Part::Function((self.routines.forward)(&forwarder::moves(arguments, self.arch), callee))
    }
}

/// A part of a program with no C library that asks nothing of the kernel. macOS on x86-64 passes arguments as Linux
/// does, and shares these.
pub(super) fn portable_x86_64_part(name: &str, standing: Standings<'_>) -> Part {
    portable_part(&x86_64::ROUTINES, name, standing)
}

fn portable_part(routines: &Routines, name: &str, standing: Standings<'_>) -> Part {
    let has_handlers = || ["atexit", "__cxa_atexit"].into_iter().any(|name| standing(name) == Standing::Needed);
    Part::listed(match name {
        "__crt_exit" => routines.exit,
        "exit" => return Part::Same("__crt_exit"),
        "_exit" | "_Exit" => return Part::Same("__crt_exit_at_once"),
        "__crt_destructors" => routines.run_destructors,
        "__crt_destructed" | "__crt_canary" => return Part::zeros(name, 8),
        "atexit" | "__cxa_atexit" => routines.add_handler,
        "__crt_handlers" => return Part::zeros(name, HANDLERS_SIZE),
        "__crt_run_handlers" if has_handlers() => routines.run_handlers,
        "__crt_run_handlers" | "__crt_nothing" | "__cxa_guard_abort" => routines.nothing,
        "__stack_chk_guard" => return Part::Same("__crt_canary"),
        "__stack_chk_fail" | "__cxa_pure_virtual" => routines.trap,
        "__cxa_guard_acquire" => routines.acquire_guard,
        "__cxa_guard_release" => routines.release_guard,
        "__crt_move" => routines.memmove,
        "memcpy" | "memmove" => return Part::Same("__crt_move"),
        "memset" => routines.memset,
        "memcmp" | "bcmp" => routines.memcmp,
        _ => return Part::Elsewhere,
    })
}

/// Gives a shared library its `__dso_handle`, and a destructor that runs the exit handlers which were registered under
/// that. Without them a handler outlives its code, and the host crashes at exit.
fn add_handle(builder: &mut Builder<'_>) -> Result<()> {
    let object = &mut builder.object;
    // It holds its own address, since glibc passes its value and C++ code passes its address.
    let handle = object.declare(HANDLE, SymbolKind::Data)?;
    object.define(Definition::read_only(HANDLE, [0; 8]).align(8).relocation(0, Reloc::Abs64, handle, 0))?;
    let finalize = object.declare("__cxa_finalize", SymbolKind::Function)?;
    object.set_binding(finalize, Binding::Weak)?;
    // As in a C compiler's link: after the destructors that have no priority, and before the rest.
    let unload = builder.add("__crt_unload")?;
    builder.object.add_destructor(unload, Some(u16::MAX))
}
