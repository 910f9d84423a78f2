//! What a C compiler adds to a link besides the shared C library, for links that lack it.
//!
//! `crtbeginS.o` gives each shared library a `__dso_handle`, and a destructor that runs the exit handlers which were
//! registered under that handle. Without them, a handler outlives its code, and the host crashes at exit. glibc keeps
//! `atexit` and its like in `libc_nonshared.a`, since they pass that handle on; before 2.33, `stat` lay there too.
//!
//! Each is a few instructions that arrange arguments and jump on, stated as a neutral object. Like an archive's member,
//! it joins the link only if its name is needed and nothing else defines it.

use object::elf::{STB_WEAK, SymbolInfo};

use super::imports::has_no_loader;
use crate::lowering::elf::emit::emit_runtime;
use crate::lowering::elf::machine::Machine;
use crate::lowering::elf::read::symbol::{Place, Symbol, Traits};
use crate::lowering::link::inputs::{File, Origin};
use crate::lowering::link::job::Job;
use crate::lowering::link::names::Names;
use crate::lowering::neutral::{Import, glibc};
use crate::lowering::plan::libc::Release;
use crate::lowering::plan::{Mode, Plan};
use crate::model::error::{Error, Result};
use crate::model::object::Object;
use crate::model::object::definition::Definition;
use crate::model::object::frame::Frame;
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::Reloc;
use crate::model::object::symbol::{Binding, SymbolKind};
use crate::model::target::{Arch, Env, Kind, System};

const HANDLE: &str = "__dso_handle";

#[derive(Clone, Copy)]
enum Argument {
    /// The caller's argument at this position.
    Passed(usize),
    Zero,
    Handle,
    /// The number by which `__xstat` knows the layout of `struct stat`.
    StatLayout,
}

use Argument::{Handle, Passed, StatLayout, Zero};

/// A function's name, the function that it tail-calls, and the arguments that it passes.
type Forwarder<'n> = (&'n str, &'n str, &'static [Argument]);

const REGISTRARS: [Forwarder<'_>; 3] = [
    ("atexit", "__cxa_atexit", &[Passed(0), Zero, Handle]),
    ("at_quick_exit", "__cxa_at_quick_exit", &[Passed(0), Handle]),
    ("pthread_atfork", "__register_atfork", &[Passed(0), Passed(1), Passed(2), Handle]),
];

const STAT: &[Argument] = &[StatLayout, Passed(0), Passed(1)];
const STAT_AT: &[Argument] = &[StatLayout, Passed(0), Passed(1), Passed(2), Passed(3)];
const STATS: [Forwarder<'_>; 8] = [
    ("stat", "__xstat", STAT),
    ("stat64", "__xstat64", STAT),
    ("fstat", "__fxstat", STAT),
    ("fstat64", "__fxstat64", STAT),
    ("lstat", "__lxstat", STAT),
    ("lstat64", "__lxstat64", STAT),
    ("fstatat", "__fxstatat", STAT_AT),
    ("fstatat64", "__fxstatat64", STAT_AT),
];

/// What to use in place of a name that exists only in glibc's headers, and that no forwarder can supply.
pub fn instead_of(name: &str) -> Option<&'static str> {
    Some(match name {
        "errno" => "__errno_location",
        "h_errno" => "__h_errno_location",
        "assert" => "__assert_fail",
        "alloca" => "the stack pointer",
        "mknod" | "mknodat" => "--libc-version 2.33",
        _ => return None,
    })
}

/// The runtime objects, as lazy inputs. A forwarder that serves an import adds the function that it calls to `imports`.
pub fn members<'a>(job: &Job<'a>, machine: &Machine, imports: &mut Vec<Import>) -> Result<Vec<File<'a>>> {
    let (plan, target) = (job.plan, job.target);
    if target.system != System::Linux || has_no_loader(plan) {
        return Ok(Vec::new());
    }
    let mut objects = Vec::from_iter((plan.kind == Kind::Shared).then(|| handle(job)).transpose()?);
    let mut imported: Vec<_> =
        imports.iter().filter(|it| it.version.is_none() && glibc::is_library(&it.library)).collect();
    imported.sort_by_key(|import| &import.name);
    imported.dedup_by_key(|import| &import.name);
    let mut more = Vec::new();
    for import in &imported {
        let renamed = format!("__{}", import.name);
        if let Some(forwarder) = forwarder_for(job, &import.name, &renamed) {
            objects.push(forwarding(job, forwarder)?);
            more.push(Import { name: forwarder.1.into(), ..(*import).clone() });
        }
    }
    if plan.elf.supplies_runtime && target.env != Env::Musl {
        for forwarder in REGISTRARS.into_iter().filter(|it| imported.iter().all(|import| import.name != it.0)) {
            objects.push(forwarding(job, forwarder)?);
        }
    }
    imports.extend(more);
    let member = |object: Object| {
        let bytes = emit_runtime(&object, target, machine, plan.abi.as_deref())?;
        let (path, bytes) = job.store.hold("<C runtime>", bytes.into());
        let mode = Mode { lazy: true, ..Mode::default() };
        Ok(File { path, bytes, mode, origin: Origin::Neutral, ..File::default() })
    };
    objects.into_iter().map(member).collect()
}

/// Makes an undefined `__gxx_personality_v0` weak if no code catches or cleans up, so that the library loads without
/// the C++ runtime.
///
/// A destructor's `noexcept` is enough to refer to the personality routine. A process that has it still binds it.
pub fn loosen_personality(plan: &Plan, names: &Names<'_>, globals: &mut [Symbol]) {
    let find = |name: &str| names.find(name.as_bytes());
    let landing_calls = ["_Unwind_Resume", "__cxa_begin_catch", "__cxa_call_unexpected", "__cxa_call_terminate"];
    if let Some(id) = find("__gxx_personality_v0")
        && let symbol @ Symbol { place: Place::Undefined, .. } = &mut globals[id.index()]
        && plan.elf.supplies_runtime
        && plan.kind == Kind::Shared
        && landing_calls.into_iter().all(|name| find(name).is_none())
    {
        symbol.info = SymbolInfo::new(STB_WEAK, symbol.kind());
        symbol.traits.remove(Traits::STRONG);
    }
}

/// The forwarder for an import that the target glibc's shared libraries do not export.
fn forwarder_for<'n>(job: &Job<'_>, name: &'n str, renamed: &'n str) -> Option<Forwarder<'n>> {
    let arch = job.target.arch;
    let has = |name| glibc::default(name, arch, Release::served(job.plan.libc_version, arch)).is_some();
    let is_macro = name == "sigsetjmp" || name.starts_with("res_") || name.starts_with("dn_");
    let missing = STATS.into_iter().find(|it| it.0 == name).or(is_macro.then_some((name, renamed, &[])));
    REGISTRARS.into_iter().find(|it| it.0 == name).or(missing.filter(|it| !has(name) && has(it.1)))
}

fn forwarding(job: &Job<'_>, (name, to, arguments): Forwarder<'_>) -> Result<Object> {
    let mut object = Object::new(job.target);
    let to = object.declare(to, SymbolKind::Function)?;
    let function = jump(&mut object, name, to, arguments)?;
    object.define(function)?;
    Ok(object)
}

fn handle(job: &Job<'_>) -> Result<Object> {
    let mut object = Object::new(job.target);
    // `__dso_handle` holds its own address, since glibc passes its value and C++ code passes its address.
    let handle = object.declare(HANDLE, SymbolKind::Data)?;
    object.define(Definition::read_only(HANDLE, [0; 8]).align(8).relocation(0, Reloc::Abs64, handle, 0))?;
    let finalize = object.declare("__cxa_finalize", SymbolKind::Function)?;
    object.set_binding(finalize, Binding::Weak)?;
    let function = jump(&mut object, "__run_exit_handlers_at_unload", finalize, &[Handle])?;
    let function = object.define(function.binding(Binding::Local))?;
    // As in a C compiler's link: after the destructors that have no priority, and before the rest.
    object.add_destructor(function, Some(u16::MAX))?;
    Ok(object)
}

/// Instructions, and the relocations on them.
#[derive(Default)]
struct Code {
    bytes: Vec<u8>,
    fields: Vec<(u32, Reloc, SymbolId)>,
}

impl Code {
    fn plain(&mut self, bytes: impl AsRef<[u8]>) {
        self.bytes.extend(bytes.as_ref());
    }

    fn field(&mut self, word: u32, kind: Reloc, symbol: SymbolId) {
        self.fields.push((self.bytes.len() as u32, kind, symbol));
        self.word(word);
    }

    fn word(&mut self, word: u32) {
        self.plain(word.to_le_bytes());
    }
}

/// A function that sets its arguments, last first, and jumps to `to`; or returns, if that is weak and absent.
fn jump(object: &mut Object, name: &str, to: SymbolId, arguments: &[Argument]) -> Result<Definition> {
    let mut steps = Vec::new();
    for (position, &argument) in arguments.iter().enumerate().rev() {
        steps.push(match argument {
            Passed(from) if from == position => continue,
            Passed(from) => (position as u32, Value::Register(from as u32)),
            Zero => (position as u32, Value::Constant(0)),
            StatLayout => (position as u32, Value::Constant((object.arch() == Arch::X86_64).into())),
            Handle => {
                let handle = object.declare(HANDLE, SymbolKind::Data)?;
                object.hide(handle)?;
                (position as u32, Value::Address(handle))
            }
        });
    }
    let code = match object.arch() {
        Arch::X86_64 => x86_64(&steps, to),
        Arch::Aarch64 => aarch64(&steps, to),
        Arch::Riscv64 => riscv64(&steps, to),
        arch @ (Arch::Riscv32 | Arch::Arm64ec | Arch::Wasm32 | Arch::Spirv) => {
            return Err(Error::unsupported(format!("a C runtime for {arch} is not supported")));
        }
    };
    let function = Definition::function(name, code.bytes).align(4).frame(Frame::new());
    Ok(code.fields.into_iter().fold(function, |it, (offset, kind, symbol)| it.relocation(offset, kind, symbol, 0)))
}

/// What an argument's register is set to.
#[derive(Clone, Copy)]
enum Value {
    /// The register of the argument at this position.
    Register(u32),
    Constant(u32),
    Address(SymbolId),
}

fn x86_64(steps: &[(u32, Value)], to: SymbolId) -> Code {
    const ARGUMENTS: [u8; 5] = [7, 6, 2, 1, 8]; // rdi, rsi, rdx, rcx, r8
    let mut code = Code::default();
    code.plain([0xf3, 0x0f, 0x1e, 0xfa]); // endbr64
    for &(position, value) in steps {
        let (high, low) = (ARGUMENTS[position as usize] >> 3, ARGUMENTS[position as usize] & 7);
        match value {
            Value::Register(from) => code.plain([0x48 | high, 0x89, 0xc0 | ARGUMENTS[from as usize] << 3 | low]), // mov
            Value::Constant(value) => {
                code.plain([0x40 | high, 0xb8 | low]); // mov
                code.word(value);
            }
            Value::Address(symbol) => {
                code.plain([0x48 | high << 2, 0x8d, 0x05 | low << 3]); // lea
                code.field(0, Reloc::Pc32, symbol);
            }
        }
    }
    code.plain([0x48, 0x8b, 0x05]); // mov rax, [to's GOT entry]
    code.field(0, Reloc::GotLoad, to);
    code.plain([0x48, 0x85, 0xc0, 0x74, 0x02, 0xff, 0xe0, 0xc3]); // test rax, rax; jz 1f; jmp rax; 1: ret
    code
}

fn aarch64(steps: &[(u32, Value)], to: SymbolId) -> Code {
    let mut code = Code::default();
    code.word(0xd503_245f); // bti c
    for &(x, value) in steps {
        match value {
            Value::Register(from) => code.word(0xaa00_03e0 | from << 16 | x), // mov
            Value::Constant(value) => code.word(0xd280_0000 | value << 5 | x), // movz
            Value::Address(symbol) => {
                code.field(0x9000_0000 | x, Reloc::Page, symbol); // adrp
                code.field(0x9100_0000 | x << 5 | x, Reloc::PageOffsetAdd, symbol);
            }
        }
    }
    code.field(0x9000_0010, Reloc::GotPage, to); // adrp x16
    code.field(0xf940_0210, Reloc::GotOffsetLoad, to); // ldr x16, [x16]
    [0xb400_0050, 0xd61f_0200, 0xd65f_03c0].into_iter().for_each(|word| code.word(word)); // cbz x16, 1f; br x16; 1: ret
    code
}

fn riscv64(steps: &[(u32, Value)], to: SymbolId) -> Code {
    const A0: u32 = 10;
    let addi = |target: u32, source: u32, value: u32| 0x13 | target << 7 | source << 15 | value << 20;
    let mut code = Code::default();
    code.word(0x0000_0017); // lpad 0
    for &(position, value) in steps {
        let a = A0 + position;
        match value {
            Value::Register(from) => code.word(addi(a, A0 + from, 0)),
            Value::Constant(value) => code.word(addi(a, 0, value)),
            Value::Address(symbol) => {
                code.field(0x17 | a << 7, Reloc::Page, symbol); // auipc
                code.field(addi(a, a, 0), Reloc::PageOffsetAdd, symbol);
            }
        }
    }
    code.field(0x0000_0317, Reloc::GotPage, to); // auipc t1
    code.field(0x0003_3303, Reloc::GotOffsetLoad, to); // ld t1, 0(t1)
    [0x0003_0463, 0x0003_0067, 0x0000_8067].into_iter().for_each(|word| code.word(word)); // beqz t1, 1f; jr t1; 1: ret
    code
}
