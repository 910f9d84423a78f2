//! Windows' runtime: what Microsoft's `msvcrt.lib` and its headers, or MinGW's `crt2.o` and archives, would bring.
//!
//! The start-up code brackets Microsoft's lists of hooks and runs them. The link sees that, and moves every other hook
//! into those lists (`pe/synthetic/hooks.rs`). The loader sets up thread-locals.

mod aarch64;
mod routines;
mod stdio;
mod x86_64;

use self::routines::Routines;
use super::builder::{Builder, Part};
use super::code::{Code, Listing};
use super::{MEMORY_FUNCTIONS, Standings, lacks_start_up};
use crate::lowering::libc::{Entry, Flavour, Libc};
use crate::lowering::link::mentions::Standing;
use crate::lowering::neutral::Import;
use crate::lowering::plan::Plan;
use crate::lowering::plan::pe::Habits;
use crate::model::error::{Error, Result, problem};
use crate::model::object::Object;
use crate::model::object::definition::Definition;
use crate::model::object::reloc::Reloc;
use crate::model::object::symbol::Binding;
use crate::model::target::{Arch, Kind, System, Target};

/// The entry points of the console's subsystem and of the windowed one.
const ENTRIES: [&str; 2] = ["mainCRTStartup", "WinMainCRTStartup"];

/// What compilers use unasked, and is defined here. MinGW's `main` calls `__main` to run the constructors, which have
/// run by then. Code that uses floating point names `_fltused`.
const SUPPLIED: [&str; 4] = ["__main", "_fltused", "__chkstk", "___chkstk_ms"];
/// The stack protector's names: GCC's, and Microsoft's for `/GS`.
const PROTECTOR: [&str; 4] = ["__stack_chk_guard", "__stack_chk_fail", "__security_cookie", "__security_check_cookie"];
/// How GCC finds a thread-local.
const EMULATED_TLS: &str = "__emutls_get_address";
/// What they use unasked from the C library, besides the functions for memory.
const UNASKED: [&str; 2] = ["atexit", "__C_specific_handler"];

/// The ends of the lists of initialisers, of constructors and of destructors, with their sections.
const SENTINELS: [(&str, &str); 6] = [
    ("__crt_xi_a", ".CRT$XIA"),
    ("__crt_xi_z", ".CRT$XIZ"),
    ("__crt_xc_a", ".CRT$XCA"),
    ("__crt_xc_z", ".CRT$XCZ"),
    ("__crt_xt_a", ".CRT$XTA"),
    ("__crt_xt_z", ".CRT$XTZ"),
];

/// The functions for `float` that are inline calls of those for `double`.
const WIDENED: [(&str, &str); 3] = [("fabsf", "fabs"), ("frexpf", "frexp"), ("ldexpf", "ldexp")];

/// The most UTF-16 units that a command line has.
const LONGEST_COMMAND: u64 = 1 << 15;

/// The loader puts a random number in place of this one, in the variable that the load configuration names.
const UNSET_COOKIE: u64 = 0x2b99_2ddf_a232;
const LOAD_CONFIG: &str = "_load_config_used";
/// The size of the shortest load configuration that has a `SecurityCookie`, and where that field lies.
const LOAD_CONFIG_SIZE: u8 = 0x70;
const COOKIE_FIELD: u32 = 0x58;

/// macOS' `___chkstk_darwin` is called in the same way.
pub(super) const PROBE_STACK_X86_64: Listing = x86_64::ROUTINES.probe_stack;

struct Runtime<'r> {
    plan: &'r Plan,
    libc: Libc,
    routines: &'static Routines,
    is_windowed: bool,
    standing: Standings<'r>,
}

/// Whether the link is to get start-up code if it lacks this entry point. In a dialect, the libraries have it.
pub fn offers_start_up(plan: &Plan, entry: &str) -> bool {
    let is_program = plan.kind == Kind::Bin && plan.target.system == System::Windows;
    is_program && plan.pe.habits == Habits::Own && ENTRIES.contains(&entry)
}

/// What the link lacks, if anything. `imports` are those of its neutral objects.
pub fn object<'i>(
    plan: &Plan,
    target: Target,
    entry: Option<&str>,
    standing: Standings<'_>,
    imports: impl Iterator<Item = &'i Import>,
) -> Result<Option<Object>> {
    let routines = match (target.system, target.arch) {
        (System::Windows, Arch::X86_64) => &x86_64::ROUTINES,
        (System::Windows, Arch::Aarch64) => &aarch64::ROUTINES,
        _ => return Ok(None),
    };
    let Some(libc) = Libc::of(target, None) else { return Ok(None) };
    let runtime = Runtime { plan, libc, routines, is_windowed: entry == Some(ENTRIES[1]), standing };
    let part = |name: &str| runtime.part(name);
    let mut builder = Builder::new(target, &part);
    if let Some(entry) = entry.filter(|entry| offers_start_up(plan, entry) && lacks_start_up(standing, entry)) {
        builder.add(entry)?;
    }
    for name in imports.filter(|import| libc.has_file(&import.library)).map(|import| &*import.name) {
        if !standing(name).is_defined() && runtime.static_part(name).is_some() {
            builder.add(name)?;
        }
    }
    if plan.pe.habits == Habits::Own {
        let imported = UNASKED.into_iter().filter(|_| !plan.is_static());
        let mut needed = SUPPLIED
            .into_iter()
            .chain(PROTECTOR)
            .chain(MEMORY_FUNCTIONS)
            .chain(imported)
            .filter(|name| standing(name) == Standing::Needed);
        needed.try_for_each(|name| builder.add(name).map(drop))?;
        if standing(EMULATED_TLS) == Standing::Needed && routines.emulated_tls.is_some() {
            add_emulated_tls(plan, &mut builder)?;
        }
    }
    if builder.has("__crt_cookie") && !standing(LOAD_CONFIG).is_defined() {
        add_load_config(&mut builder)?;
    }
    add_hooks(&mut builder)?;
    Ok(Some(builder.object).filter(|object| object.symbols().next().is_some()))
}

fn add_emulated_tls(plan: &Plan, builder: &mut Builder<'_>) -> Result<()> {
    if plan.is_static() {
        return Err(Error::unsupported(problem!(
            "GCC's thread-locals ({EMULATED_TLS}) need a heap, and a static program has no C library",
            "use --linkage pie, or compile with clang"
        )));
    }
    builder.add(EMULATED_TLS)?;
    let free = builder.add("__crt_free_copies")?;
    // It is the last callback, since the others may use thread-locals.
    let callback = Definition::read_only("__crt_callback", [0; 8]).section(".CRT$XLY").binding(Binding::Local);
    builder.object.define(callback.relocation(0, Reloc::Abs64, free, 0).keep()).map(drop)
}

/// Has the loader draw the stack's cookie, which it does before any of the image's code runs.
fn add_load_config(builder: &mut Builder<'_>) -> Result<()> {
    let cookie = builder.add("__crt_cookie")?;
    let mut bytes = vec![0; LOAD_CONFIG_SIZE.into()];
    bytes[0] = LOAD_CONFIG_SIZE;
    let config = Definition::read_only(LOAD_CONFIG, bytes).relocation(COOKIE_FIELD, Reloc::Abs64, cookie, 0);
    builder.object.define(config).map(drop)
}

fn add_hooks(builder: &mut Builder<'_>) -> Result<()> {
    if ["stdin", "stdout", "stderr"].into_iter().any(|name| builder.has(name)) {
        let find = builder.add("__crt_find_streams")?;
        builder.object.add_constructor(find, Some(0))?;
    }
    if builder.has("__crt_handlers") {
        let run = builder.add("__crt_run_handlers")?;
        builder.object.add_destructor(run, None)?;
    }
    Ok(())
}

impl Runtime<'_> {
    fn part(&self, name: &str) -> Part {
        let (routines, is_ucrt) = (self.routines, self.libc.flavour == Flavour::Ucrt);
        let either = |ucrt, msvcrt| Part::Same(if is_ucrt { ucrt } else { msvcrt });
        if let Some((_, section)) = SENTINELS.iter().find(|row| row.0 == name) {
            return Part::data(Definition::read_only(name, [0; 8]).section(*section));
        }
        match name {
            _ if (self.standing)(name).is_defined() => Part::Elsewhere,
            _ if let Some(part) = self.part_alone(name) => part,
            _ if ENTRIES.contains(&name) => Part::listed(routines.start),
            // It decides whether the library reports a fatal error on the console or in a window.
            "__crt_app_type" => Part::data(Definition::read_only(name, [1 + u8::from(self.is_windowed), 0, 0, 0])),
            "__crt_set_app_type" => either("_set_app_type", "__set_app_type"),
            "__crt_get_arguments" if is_ucrt => Part::listed(routines.get_arguments),
            "__crt_get_arguments" => Part::Same("__getmainargs"),
            "__crt_atexit" => either("_crt_atexit", "_onexit"),
            "__crt_destructors" => Part::listed(routines.run_destructors),
            // A unit takes up to three bytes, and an argument at least two units.
            "__crt_text" => Part::zeros(name, 3 * LONGEST_COMMAND),
            "__crt_argv" => Part::zeros(name, 8 * (LONGEST_COMMAND / 2 + 1)),
            "__main" => Part::listed(routines.nothing),
            "_fltused" => Part::zeros(name, 4),
            "__chkstk" | "___chkstk_ms" => Part::listed(routines.probe_stack),
            "__crt_cookie" => Part::data(Definition::data(name, UNSET_COOKIE.to_le_bytes())),
            "__stack_chk_guard" | "__security_cookie" => Part::Same("__crt_cookie"),
            "__security_check_cookie" => Part::listed(routines.check_cookie),
            "__crt_fail_fast" => Part::listed(routines.fail_fast),
            "__stack_chk_fail" => Part::Same("__crt_fail_fast"),
            EMULATED_TLS if let Some(tls) = &routines.emulated_tls => Part::listed(tls.get_address),
            "__crt_free_copies" if let Some(tls) = &routines.emulated_tls => Part::listed(tls.free_copies),
            "__crt_copies" => Part::data(Definition::zeroed_thread_local(name, 16)),
            "__crt_numbered" => Part::zeros(name, 8),
            "_tls_index" => Part::Elsewhere,
            "__crt_run_handlers" => Part::listed(routines.run_handlers),
            "__crt_find_streams" => Part::listed(routines.find_streams),
            "__crt_handlers" | "__crt_stdin" | "__crt_stdout" | "__crt_stderr" => Part::zeros(name, 8),
            "__crt_setjmp" => either("__intrinsic_setjmp", "_setjmp"),
            _ => self.static_part(name).unwrap_or(Part::Import),
        }
    }

    /// What a program that imports nothing has in place of the C library's.
    fn part_alone(&self, name: &str) -> Option<Part> {
        let alone = self.routines.alone.as_ref().filter(|_| self.plan.is_static())?;
        Some(Part::listed(match name {
            _ if ENTRIES.contains(&name) => alone.start,
            "memcpy" | "memmove" => alone.memmove,
            "memset" => alone.memset,
            "memcmp" => alone.memcmp,
            _ => return None,
        }))
    }

    /// What the headers or the static part have under this name, if it is more than another name for an export.
    fn static_part(&self, name: &str) -> Option<Part> {
        let (routines, is_ucrt) = (self.routines, self.libc.flavour == Flavour::Ucrt);
        Some(match name {
            // The library's own list is run as the process exits, when a DLL may be long gone.
            "atexit" if self.plan.kind == Kind::Shared => Part::listed(routines.add_handler),
            "setjmp" => Part::listed(routines.setjmp?),
            "stdin" => Part::Same("__crt_stdin"),
            "stdout" => Part::Same("__crt_stdout"),
            "stderr" => Part::Same("__crt_stderr"),
            _ if self.libc.entry(name) == Entry::Exported => return None,
            "__acrt_iob_func" => Part::listed(routines.stream),
            _ if let Some(&(_, wide)) = WIDENED.iter().find(|row| row.0 == name) => {
                let mut code = Code::of(routines.widen);
                (routines.call)(&mut code, wide);
                Part::Function(code.then(routines.narrow))
            }
            _ if is_ucrt => Part::Function(stdio::function(routines, name)?),
            _ => return None,
        })
    }
}
