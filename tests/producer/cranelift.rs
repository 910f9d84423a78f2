//! Every shape of frame that Cranelift builds unwinds from each instruction.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{self, AbiParam, InstBuilder, StackSlotData, StackSlotKind};
use cranelift_codegen::isa::{self, CallConv, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use downhaul::{Arch, Definition, Object, Reloc, SymbolId};

use crate::toyc_frame::frame;
use crate::{Machine, library, with_client};

#[derive(Clone, Copy)]
struct Shape {
    convention: CallConv,
    /// Ten do not all fit in registers.
    parameters: usize,
    /// How many integers, and as many floats, are kept across the call.
    kept: i64,
    stack: u32,
    tail_call: bool,
    /// Whether it returns through a table of jumps, to blocks that each read a constant in the code.
    switches: bool,
}

impl Shape {
    fn signature(self) -> ir::Signature {
        let int = AbiParam::new(I64);
        ir::Signature { params: vec![int; self.parameters], returns: vec![int], call_conv: self.convention }
    }

    /// Passes its first parameter on to the callee, and adds up what it kept.
    fn code(self, isa: &dyn TargetIsa, callee: Option<Self>) -> ir::Function {
        let mut function = ir::Function::with_name_signature(Default::default(), self.signature());
        let mut context = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(&mut function, &mut context);
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, self.stack, 3));
        let (first, mut kept) = (builder.block_params(entry)[0], Vec::new());
        for factor in 0..self.kept {
            let factor = builder.ins().iconst(I64, factor + 3);
            let int = builder.ins().imul(first, factor);
            kept.push((int, builder.ins().fcvt_from_sint(F64, int)));
        }
        let callee = callee.map(|callee| {
            let signature = builder.import_signature(callee.signature());
            let name = ir::ExternalName::testcase("callee");
            let data = ir::ExtFuncData { name, signature, colocated: true, patchable: false };
            (builder.import_function(data), vec![first; callee.parameters])
        });
        if let Some((callee, arguments)) = callee.as_ref().filter(|_| self.tail_call) {
            let (address, signature) =
                (builder.ins().func_addr(I64, *callee), builder.func.dfg.ext_funcs[*callee].signature);
            builder.ins().return_call_indirect(signature, address, arguments);
        } else {
            let call = callee.map(|(callee, arguments)| builder.ins().call(callee, &arguments));
            let mut sum = call.map_or(first, |call| builder.inst_results(call)[0]);
            for (int, float) in kept {
                let bits = builder.ins().bitcast(I64, ir::MemFlagsData::new(), float);
                let zero = builder.ins().ishl(bits, first);
                sum = [int, zero].into_iter().fold(sum, |sum, value| builder.ins().iadd(sum, value));
            }
            if self.switches {
                switch(&mut builder, first, sum);
            } else {
                builder.ins().return_(&[sum]);
            }
        }
        builder.seal_all_blocks();
        builder.finalize(isa.frontend_config());
        function
    }

    fn compile(self, name: &str, arch: Arch, isa: &dyn TargetIsa, callee: Option<(Self, SymbolId)>) -> Definition {
        use cranelift_codegen::binemit::Reloc as Kind;
        let mut context = cranelift_codegen::Context::for_function(self.code(isa, callee.map(|(shape, _)| shape)));
        let code = context.compile(isa, &mut Default::default()).unwrap();
        let definition = Definition::function(name, code.code_buffer());
        let definition = definition.frame(frame(arch, &code.buffer.unwind_info).unwrap());
        code.buffer.relocs().iter().fold(definition, |definition, each| {
            let kind = match each.kind {
                Kind::X86GOTPCRel4 => Reloc::GotLoad,
                Kind::X86PCRel4 => Reloc::Pc32,
                Kind::Aarch64AdrGotPage21 | Kind::RiscvGotHi20 => Reloc::GotPage,
                Kind::Aarch64Ld64GotLo12Nc | Kind::RiscvPCRelLo12I => Reloc::GotOffsetLoad,
                _ => Reloc::Call,
            };
            definition.relocation(each.offset, kind, callee.unwrap().1, 0)
        })
    }
}

/// Returns `sum` from each of several blocks. On x86-64 the bytes of their constant are pops and returns.
fn switch(builder: &mut FunctionBuilder<'_>, first: ir::Value, sum: ir::Value) {
    let blocks = [(); 4].map(|()| builder.create_block());
    let calls = blocks.map(|block| builder.func.dfg.block_call(block, &[]));
    let table = builder.create_jump_table(ir::JumpTableData::new(calls[0], &calls));
    let index = builder.ins().ireduce(ir::types::I32, first);
    let three = builder.ins().iconst(ir::types::I32, 3);
    let index = builder.ins().band(index, three);
    builder.ins().br_table(index, table);
    for (block, odd) in blocks.into_iter().zip([1, 3, 5, 7]) {
        builder.switch_to_block(block);
        // `first` is 63, so each of these shifts leaves only the lowest bit.
        let constant = builder.ins().iconst(I64, 0x435d_c35d_c35d_c35d + odd);
        let even = builder.ins().imul(constant, sum);
        let even = builder.ins().iadd(even, even);
        let zero = builder.ins().ishl(even, first);
        let sum = builder.ins().iadd(sum, zero);
        builder.ins().return_(&[sum]);
    }
}

/// Each shape calls the one before.
fn check(machine: &Machine, features: &[&str]) {
    let (mut object, mut flags) = (Object::new(machine.target()), settings::builder());
    let arch = object.arch();
    ["is_pic", "preserve_frame_pointers", "enable_probestack"].iter().for_each(|flag| flags.enable(flag).unwrap());
    flags.set("probestack_strategy", "inline").unwrap();
    let mut builder = isa::lookup(format!("{arch}-unknown-linux-gnu").parse().unwrap()).unwrap();
    features.iter().for_each(|feature| builder.enable(feature).unwrap());
    let isa = builder.finish(settings::Flags::new(flags)).unwrap();

    let plain =
        Shape { convention: CallConv::SystemV, parameters: 1, kept: 0, stack: 0, tail_call: false, switches: false };
    let tail = Shape { convention: CallConv::Tail, ..plain };
    // On x86-64 only Windows' convention saves vector registers.
    let convention = if arch == Arch::X86_64 { CallConv::WindowsFastcall } else { CallConv::SystemV };
    let shapes = [
        tail,
        Shape { tail_call: true, stack: 64, ..tail },
        Shape { parameters: 10, kept: 2, ..tail },
        Shape { convention, kept: 3, switches: true, ..plain },
        Shape { stack: 40_000, kept: 1, ..plain },
        Shape { kept: 14, switches: true, ..plain },
    ];
    let mut callee = None;
    for (index, shape) in shapes.into_iter().enumerate() {
        let definition = shape.compile(&format!("f{index}"), arch, &*isa, callee);
        callee = Some((shape, object.define(definition).unwrap()));
    }
    object.export("outer=f5".parse().unwrap()).unwrap();
    let client = r#"long outer(long); int main(void) { printf("%ld", outer(63)); }"#;
    let scratch = with_client(machine, library(object), client);
    let sum: i64 = shapes.iter().flat_map(|shape| 3..shape.kept + 3).sum();
    assert_eq!(scratch.run(&format!("{} ./main", machine.runner)), (63 + 63 * sum).to_string());
    machine.assert_unwinds_everywhere(&scratch, "f5");
}

#[test]
#[ignore = "needs gdb"]
fn on_x86_64() {
    check(&Machine::X86_64, &[]);
}

#[test]
#[ignore = "needs qemu-user, gdb-multiarch and gcc for aarch64"]
fn on_aarch64() {
    check(&Machine::AARCH64, &[]);
}

#[test]
#[ignore = "needs qemu-user, gdb-multiarch and gcc for aarch64"]
fn on_aarch64_with_signed_return_addresses() {
    check(&Machine::AARCH64, &["sign_return_address"]);
}

#[test]
#[ignore = "needs qemu-user, gdb-multiarch and gcc for riscv64"]
fn on_riscv64_with_and_without_compressed_instructions() {
    check(&Machine::RISCV64, &[]);
    check(&Machine::RISCV64, &["has_zca", "has_zcd"]);
}
