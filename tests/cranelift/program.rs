//! One program with all that a `Module` can state, run and unwound on each system.

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, BlockArg, ExceptionTableItem, ExceptionTag, InstBuilder, MemFlagsData, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::FunctionBuilder;
use cranelift_module::{DataDescription, DataId, FuncId, Linkage, Module, ModuleReloc};
use downhaul::{Arch, Kind, Library, Link, Object, SymbolKind, System, Target, TlsPolicy};
use downhaul_cranelift::{DownhaulModule, Handler};
use pretty_assertions::assert_eq;

use crate::common::{Mac, Machine, Scratch};
use crate::{define, isa, signature};

const CLIENT: &str = r#"
#include <pthread.h>
#include <stdio.h>
typedef long long i64;
extern "C" {
i64 count(i64), through_table(i64), copy(i64), raw(i64), replaced(i64), guarded(i64), catching(i64), widened(i64);
void *__cxa_begin_catch(void *) noexcept, __cxa_end_catch();
extern i64 answer, aligned;
extern const int __start_registry[], __stop_registry[];
i64 own(i64) { return -1; }
i64 from_client = 5;
i64 raise_it(i64 x) { if (x == 1) throw 7; if (x == 2) throw 1.5; if (x == 3) throw 'c'; return x; }
i64 cleaned(i64 x) { return printf("cleaned%lld ", x); }
i64 caught(i64 exception) { __cxa_begin_catch((void *)exception); __cxa_end_catch(); return 0; }
}
static void *other(void *out) { *(i64 *)out = count(1); return 0; }
int main() {
  i64 theirs, source[40] = {};
  pthread_t thread;
  source[39] = 9;
  count(5);
  pthread_create(&thread, 0, other, &theirs);
  pthread_join(thread, 0);
  printf("%lld %lld ", count(2), theirs);
  printf("%lld %lld %lld %lld %lld ", through_table(1), copy((i64)source), raw(1), replaced(1), widened(1));
  printf("%lld %d ", answer, int((i64)&aligned % 256));
  printf("%lld ", guarded(0));
  try { guarded(1); } catch (int value) { printf("int%d ", value); }
#ifdef CATCHES
  printf("%lld %lld ", catching(1), catching(2));
  try { catching(3); } catch (char value) { printf("char "); }
#endif
#ifdef REGISTRY
  for (const int *each = __start_registry; each < __stop_registry; each++) printf("%d", *each);
#endif
}"#;

const PRINTED: &str = "114 102 150 9 101 101 101 42 0 108 cleaned1 int7 ";
const CAUGHT: &str = "10 20 cleaned3 char ";

struct Program {
    module: DownhaulModule,
    target: Target,
}

impl Program {
    fn new(triple: &str, settings: &[&str]) -> Self {
        let target: Target = triple.parse().unwrap();
        let model = match target.system() {
            System::Darwin => "tls_model=macho",
            System::Windows => "tls_model=coff",
            _ => "tls_model=elf_gd",
        };
        let module = DownhaulModule::new(isa(
            triple,
            &[&[model, "preserve_frame_pointers", "enable_probestack", "probestack_strategy=inline"], settings]
                .concat(),
        ))
        .unwrap();
        Self { module, target }
    }

    fn declare(&mut self, name: &str, linkage: Linkage) -> FuncId {
        self.module.declare_function(name, linkage, &signature(self.module.isa().default_call_conv(), 1)).unwrap()
    }

    /// Defines a function of one parameter, which returns what `body` does.
    fn function(
        &mut self,
        name: &str,
        linkage: Linkage,
        body: impl FnOnce(&mut Body<'_, '_>, Value) -> Value,
    ) -> FuncId {
        let id = self.declare(name, linkage);
        self.define(id, body);
        id
    }

    fn define(&mut self, id: FuncId, body: impl FnOnce(&mut Body<'_, '_>, Value) -> Value) {
        define(&mut self.module, id, |module, builder, parameters| {
            let result = body(&mut Body { module, builder }, parameters[0]);
            builder.ins().return_(&[result]);
        });
    }

    fn data(&mut self, id: DataId, describe: impl FnOnce(&DownhaulModule, &mut DataDescription)) -> DataId {
        let mut data = DataDescription::new();
        describe(&self.module, &mut data);
        self.module.define_data(id, &data).unwrap();
        id
    }

    fn thread_locals(&mut self) {
        let filled = self.module.declare_data("filled", Linkage::Hidden, true, true).unwrap();
        let zeroed = self.module.declare_anonymous_data(true, true).unwrap();
        self.data(filled, |_, data| data.define(100i64.to_le_bytes().into()));
        self.data(zeroed, |_, data| data.define_zeroinit(8));
        self.function("count", Linkage::Export, |body, step| {
            let [first, second] = [filled, zeroed].map(|id| {
                let variable = body.module.declare_data_in_func(id, body.builder.func);
                let address = body.builder.ins().tls_value(I64, variable);
                let value = body.load(address, 0);
                let value = body.builder.ins().iadd(value, step);
                body.builder.ins().store(MemFlagsData::trusted(), value, address, 0);
                value
            });
            body.builder.ins().iadd(first, second)
        });
    }

    /// `through_table(x)` is `own(x) + pair[1] + from_client + zeros[last]`.
    fn tables(&mut self, own: FuncId) {
        let [answer, aligned] =
            ["answer", "aligned"].map(|name| self.module.declare_data(name, Linkage::Export, true, false).unwrap());
        self.data(answer, |_, data| data.define(42i64.to_le_bytes().into()));
        self.data(aligned, |_, data| {
            data.define([1; 8].into());
            data.set_align(256);
        });
        let foreign = self.module.declare_data("from_client", Linkage::Import, true, false).unwrap();
        let [pair, table, zeros] =
            [false, false, true].map(|writable| self.module.declare_anonymous_data(writable, false).unwrap());
        self.data(pair, |_, data| data.define([0i64, 44].map(i64::to_le_bytes).concat().into()));
        self.data(zeros, |_, data| data.define_zeroinit(1 << 24));
        self.data(table, |module, data| {
            data.define([0; 24].into());
            let own = module.declare_func_in_data(own, data);
            data.write_function_addr(0, own);
            for (offset, id, addend) in [(8, pair, 8), (16, zeros, (1 << 24) - 8)] {
                let target = module.declare_data_in_data(id, data);
                data.write_data_addr(offset, target, addend);
            }
        });
        self.function("through_table", Linkage::Export, |body, x| {
            let (table, foreign) = (body.address(table), body.address(foreign));
            let [own, second, last] = [0, 8, 16].map(|offset| body.load(table, offset));
            let signature = body.builder.import_signature(signature(body.module.isa().default_call_conv(), 1));
            let call = body.builder.ins().call_indirect(signature, own, &[x]);
            let (first, rest) =
                (body.builder.inst_results(call)[0], [second, last, foreign].map(|at| body.load(at, 0)));
            rest.into_iter().fold(first, |sum, value| body.builder.ins().iadd(sum, value))
        });
    }

    /// Entries of twelve bytes, which nothing refers to.
    fn registry(&mut self) {
        let section =
            if self.target.system() == System::Darwin { "__DATA,registry,regular,no_dead_strip" } else { "registry" };
        for entry in [[1, 2, 3], [4, 5, 6]] {
            let id = self.module.declare_anonymous_data(false, false).unwrap();
            self.data(id, |_, data| {
                data.define(entry.map(i32::to_le_bytes).concat().into());
                data.set_custom_section(section);
                data.set_align(4);
                data.set_used(true);
            });
        }
        let id = self.module.declare_anonymous_data(false, false).unwrap();
        self.data(id, |_, data| {
            data.define((*b"kept though unused").into());
            data.set_used(true);
        });
    }

    fn library_call_and_raw_bytes(&mut self, own: FuncId) {
        self.function("copy", Linkage::Export, |body, source| {
            let slot =
                body.builder.create_sized_stack_slot(ir::StackSlotData::new(ir::StackSlotKind::ExplicitSlot, 320, 3));
            let (copy, size) = (body.builder.ins().stack_addr(I64, slot, 0), body.builder.ins().iconst(I64, 320));
            body.builder.call_memcpy(body.module.target_config(), copy, source, size);
            body.load(copy, 312)
        });
        // Each jumps to `own`.
        let (bytes, offset, kind, addend): (&[u8], _, _, _) = match self.target.arch() {
            Arch::X86_64 => (&[0xe9, 0, 0, 0, 0], 1, Reloc::X86CallPCRel4, -4),
            Arch::Aarch64 => (&[0, 0, 0, 0x14], 0, Reloc::Arm64Call, 0),
            _ => (&[0x17, 0x03, 0, 0, 0x67, 0, 0x03, 0], 0, Reloc::RiscvCallPlt, 0),
        };
        let (raw, relocation) =
            (self.declare("raw", Linkage::Export), ModuleReloc { offset, kind, name: own.into(), addend });
        self.module.define_function_bytes(raw, 1, bytes, &[relocation]).unwrap();
    }

    /// The first of a chain of tail calls, which pass more on the stack and then less. The second calls `raise_it`,
    /// and the last returns `own(x) + 8`.
    fn tail_calls(&mut self, own: FuncId) -> FuncId {
        let raise = self.declare("raise_it", Linkage::Import);
        let counts = [1, 12, 20, 12, 1];
        let ids =
            counts.map(|count| self.module.declare_anonymous_function(&signature(CallConv::Tail, count)).unwrap());
        for index in 0..4 {
            define(&mut self.module, ids[index], |module, builder, parameters| {
                let mut body = Body { module, builder };
                let x = parameters[parameters.len() - 1];
                let x = if index == 1 { body.call(raise, x) } else { x };
                let next = body.module.declare_func_in_func(ids[index + 1], body.builder.func);
                body.builder.ins().return_call(next, &vec![x; counts[index + 1]]);
            });
        }
        self.define(ids[4], |body, x| {
            let result = body.call(own, x);
            body.plus(result, 8)
        });
        ids[0]
    }

    /// A function that calls `callee`, with a handler for each tag and one that cleans up.
    fn trying(&mut self, name: &str, callee: FuncId, tags: &[u32]) {
        let [cleaned, caught, resume] =
            ["cleaned", "caught", "_Unwind_Resume"].map(|name| self.declare(name, Linkage::Import));
        self.function(name, Linkage::Export, |body, x| {
            // A frame too large for an instruction's immediate, where there are tags.
            let room = ir::StackSlotData::new(ir::StackSlotKind::ExplicitSlot, 1000 * tags.len().pow(2) as u32, 3);
            body.builder.create_sized_stack_slot(room);
            let (done, callee) =
                (body.builder.create_block(), body.module.declare_func_in_func(callee, body.builder.func));
            let handlers: Vec<_> =
                tags.iter().map(Some).chain([None]).map(|tag| (tag, body.builder.create_block())).collect();
            let dfg = &mut body.builder.func.dfg;
            let items: Vec<_> = handlers
                .iter()
                .map(|&(tag, block)| {
                    let call = dfg.block_call(block, &[BlockArg::TryCallExn(0)]);
                    tag.map_or(ExceptionTableItem::Default(call), |&tag| {
                        ExceptionTableItem::Tag(ExceptionTag::from_u32(tag), call)
                    })
                })
                .collect();
            let normal = dfg.block_call(done, &[BlockArg::TryCallRet(0)]);
            let table = ir::ExceptionTableData::new(dfg.ext_funcs[callee].signature, normal, items);
            let table = dfg.exception_tables.push(table);
            body.builder.ins().try_call(callee, &[x], table);
            for (tag, block) in handlers {
                let exception = body.builder.append_block_param(block, I64);
                body.builder.switch_to_block(block);
                if let Some(&tag) = tag {
                    let zero = body.call(caught, exception);
                    let result = body.plus(zero, tag.into());
                    body.builder.ins().return_(&[result]);
                } else {
                    body.call(cleaned, x);
                    body.call(resume, exception);
                    body.builder.ins().trap(ir::TrapCode::unwrap_user(1));
                }
            }
            let result = body.builder.append_block_param(done, I64);
            body.builder.switch_to_block(done);
            result
        });
    }
}

struct Body<'a, 'b> {
    module: &'a mut DownhaulModule,
    builder: &'a mut FunctionBuilder<'b>,
}

impl Body<'_, '_> {
    fn call(&mut self, callee: FuncId, argument: Value) -> Value {
        let callee = self.module.declare_func_in_func(callee, self.builder.func);
        let call = self.builder.ins().call(callee, &[argument]);
        self.builder.inst_results(call)[0]
    }

    fn address(&mut self, data: DataId) -> Value {
        let global = self.module.declare_data_in_func(data, self.builder.func);
        self.builder.ins().symbol_value(I64, global)
    }

    fn load(&mut self, address: Value, offset: i32) -> Value {
        self.builder.ins().load(I64, MemFlagsData::trusted(), address, offset)
    }

    fn plus(&mut self, value: Value, number: i64) -> Value {
        let number = self.builder.ins().iconst(I64, number);
        self.builder.ins().iadd(value, number)
    }
}

fn program(triple: &str, settings: &[&str]) -> Object {
    let mut program = Program::new(triple, settings);
    // The client has a function of this name too.
    let own = program.function("own", Linkage::Local, |body, x| body.plus(x, 100));
    let weak = program.function("weak", Linkage::Preemptible, |body, x| body.call(own, x));
    program.function("replaced", Linkage::Export, |body, x| body.call(weak, x));
    program.function("widened", Linkage::Local, |body, x| body.call(own, x));
    program.declare("widened", Linkage::Export);
    program.thread_locals();
    program.tables(own);
    program.registry();
    program.library_call_and_raw_bytes(own);
    let chain = program.tail_calls(own);
    program.trying("guarded", chain, &[]);
    if !triple.ends_with("msvc") {
        for (tag, name) in [(10, "_ZTIi"), (20, "_ZTId")] {
            let ty = program.module.declare_data(name, Linkage::Import, false, false).unwrap();
            program.module.set_handler(ExceptionTag::from_u32(tag), Handler::Catch(ty));
        }
        // No exception has the tag 30.
        program.trying("catching", chain, &[30, 10, 20]);
    }
    program.module.finish().unwrap()
}

/// A folder with the client's source, and the program as a `kind` of file.
fn linked(object: Object, kind: Kind, output: &str) -> Scratch {
    let (scratch, link) = (Scratch::default(), Link::named("test", kind).object(object));
    let link = link.configure(|settings| settings.tls = output.ends_with(".so").then_some(TlsPolicy::Any));
    link.output(scratch.path(output)).write().unwrap();
    let bytes = scratch.read(output);
    assert!(bytes.len() < 1 << 20 && bytes.windows(18).any(|window| window == b"kept though unused"));
    scratch.write("main.cc", CLIENT);
    scratch
}

fn on_linux(machine: &Machine, triple: &str, settings: &[&str]) {
    let (cxx, runner) =
        (if machine.is_emulated() { machine.compiler.replace("gcc", "g++") } else { "g++".into() }, machine.runner);
    let scratch = linked(program(triple, &[settings, &["is_pic"]].concat()), Kind::Shared, "libtest.so");
    let run = |inputs: &str| format!("{cxx} -DCATCHES main.cc {inputs} -Wl,-rpath,$PWD -o main; {runner} ./main");
    assert_eq!(scratch.run(&run("libtest.so")), format!("{PRINTED}{CAUGHT}"));
    let exports = "llvm-nm -D --defined-only libtest.so | awk '{ printf \"%s:%s \", $3, $2 }'";
    let expected =
        "aligned:D answer:D catching:T copy:T count:T guarded:T raw:T replaced:T through_table:T weak:W widened:T ";
    assert_eq!(scratch.run(exports), expected);
    scratch.write("strong.cc", r#"extern "C" long weak(long) { return 555; }"#);
    assert_eq!(
        scratch.run(&run("strong.cc libtest.so")),
        format!("{PRINTED}{CAUGHT}").replacen("101 101", "101 555", 1)
    );

    // Code that is not position-independent, in a program that downhaul links, and in one that GNU ld does.
    let scratch = linked(program(triple, settings), Kind::Object, "test.o");
    for linker in ["-B.", ""] {
        let printed =
            scratch.run(&format!("ln -sf $DOWNHAUL ld; {}", run(&format!("-DREGISTRY {linker} -no-pie test.o"))));
        assert_eq!(printed, format!("{PRINTED}{CAUGHT}123456"));
    }
}

#[test]
#[ignore = "needs g++ and llvm"]
fn it_runs_on_x86_64() {
    on_linux(&Machine::X86_64, "x86_64-unknown-linux-gnu", &[]);
    on_linux(&Machine::X86_64, "x86_64-unknown-linux-gnu", &["opt_level=speed"]);
}

#[test]
#[ignore = "needs qemu-user, llvm and g++ for aarch64"]
fn it_runs_on_aarch64() {
    on_linux(&Machine::AARCH64, "aarch64-unknown-linux-gnu", &[]);
}

#[test]
#[ignore = "needs qemu-user, llvm and g++ for riscv64"]
fn it_runs_on_riscv64() {
    on_linux(&Machine::RISCV64, "riscv64gc-unknown-linux-gnu", &[]);
    on_linux(&Machine::RISCV64, "riscv64gc-unknown-linux-gnu", &["has_zca", "has_zcd"]);
}

/// With MSVC's triple the clean-up runs under downhaul's own personality, here for an exception of MinGW's.
#[test]
#[ignore = "needs wine and MinGW's g++"]
fn it_runs_under_wine() {
    for (triple, setting, flag, caught) in
        [("x86_64-pc-windows-gnu", "is_pic", "-DCATCHES", CAUGHT), ("x86_64-pc-windows-msvc", "is_pic=false", "", "")]
    {
        let scratch = linked(program(triple, &[setting]), Kind::Object, "test.o");
        let printed = scratch.linked_under_wine(&format!("-pthread {flag} main.cc test.o"));
        assert_eq!(printed, format!("{PRINTED}{caught}"), "{triple}");
        if triple.ends_with("gnu") {
            assert_eq!(scratch.under_wine("-static -pthread -DCATCHES main.cc test.o -lstdc++"), printed);
        }
    }
}

#[test]
#[ignore = "needs clang, ld64 and unicorn"]
fn it_runs_as_mach_o() {
    for mac in Mac::BOTH {
        let mut object = program(&format!("{}-apple-darwin", mac.target().arch()), &["is_pic"]);
        // The emulator has no libc++abi, and these come from a library of the tests.
        let runtime = mac.run(&Scratch::default(), "cxx_runtime");
        for name in ["__gxx_personality_v0", "_Unwind_Resume"] {
            object.import(Library::Named(runtime.trim().into()), name, SymbolKind::Function).unwrap();
        }
        let run = r#"ln -s $DOWNHAUL ld64; LD_DARWIN=./ld64; compile -nostdinc++ -DCATCHES main.cc
            program ours main.o test.o "$(cxx_runtime)" >&2; macho-run ours
            apple_program main main.o test.o "$(cxx_runtime)"; macho-run main"#;
        assert_eq!(mac.run(&linked(object, Kind::Object, "test.o"), run), format!("{PRINTED}{CAUGHT}").repeat(2));
    }
}

#[test]
#[ignore = "needs wine and MinGW's gcc"]
fn a_dll_has_thread_locals_and_library_calls_with_no_file_of_the_runtime() {
    let (mut program, scratch) = (Program::new("x86_64-pc-windows-msvc", &[]), Scratch::default());
    let own = program.function("own", Linkage::Local, |body, x| body.plus(x, 100));
    program.thread_locals();
    program.library_call_and_raw_bytes(own);
    Link::shared("test").object(program.module.finish().unwrap()).run().unwrap().write_to(scratch.path("")).unwrap();
    let client = r#"#include <stdio.h>
        long long count(long long), copy(void *), source[40] = {[39] = 9};
        int main(void) { count(5); printf("%lld %lld", count(2), copy(source)); }"#;
    scratch.write("main.c", client);
    assert_eq!(scratch.under_wine("main.c test.dll"), "114 9");
}

#[test]
#[ignore = "needs llvm"]
fn tail_calls_and_handlers_have_frames_on_windows_for_aarch64() {
    for triple in ["aarch64-pc-windows-gnullvm", "aarch64-pc-windows-msvc"] {
        let mut program = Program::new(triple, &[]);
        let own = program.function("own", Linkage::Local, |body, x| body.plus(x, 100));
        let chain = program.tail_calls(own);
        program.trying("guarded", chain, &[]);
        let linked = Link::named("test", Kind::Object).object(program.module.finish().unwrap()).run().unwrap();
        assert!(linked.bytes().windows(6).any(|window| window == b".pdata"));
        let scratch = Scratch::default();
        scratch.write("test.obj", linked.bytes());
        // The codes of `guarded` come last. They find the stack pointer from x29 before they read any save.
        let codes = scratch.run("llvm-readobj --unwind test.obj | grep -A1 'Prologue' | tail -1");
        assert!(codes.contains("add fp, sp"), "{codes}");
    }
}
