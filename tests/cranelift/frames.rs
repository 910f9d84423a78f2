//! Every shape of frame that Cranelift builds unwinds from each instruction.

use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{self, AbiParam, InstBuilder, StackSlotData, StackSlotKind};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::FunctionBuilder;
use cranelift_module::{FuncId, Linkage, Module};
use downhaul::{Arch, Link, Object, Target};
use downhaul_cranelift::DownhaulModule;

use crate::common::{Machine, Scratch};
use crate::{define, isa};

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
    fn code(
        self,
        module: &mut DownhaulModule,
        builder: &mut FunctionBuilder<'_>,
        first: ir::Value,
        callee: Option<(Self, FuncId)>,
    ) {
        builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, self.stack, 3));
        let mut kept = Vec::new();
        for factor in 0..self.kept {
            let factor = builder.ins().iconst(I64, factor + 3);
            let int = builder.ins().imul(first, factor);
            kept.push((int, builder.ins().fcvt_from_sint(F64, int)));
        }
        let callee =
            callee.map(|(shape, id)| (module.declare_func_in_func(id, builder.func), vec![first; shape.parameters]));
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
                switch(builder, first, sum);
            } else {
                builder.ins().return_(&[sum]);
            }
        }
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

/// Each shape calls the one before. Returns the object, whose `outer` is the last, and what that gives for 63.
fn chain(triple: &str, features: &[&str]) -> (Object, i64) {
    let arch = triple.parse::<Target>().unwrap().arch();
    let settings =
        [&["is_pic", "preserve_frame_pointers", "enable_probestack", "probestack_strategy=inline"], features];
    let mut module = DownhaulModule::new(isa(triple, &settings.concat())).unwrap();

    let plain =
        Shape { convention: CallConv::SystemV, parameters: 1, kept: 0, stack: 0, tail_call: false, switches: false };
    let tail = Shape { convention: CallConv::Tail, ..plain };
    // On x86-64 only Windows' convention saves vector registers.
    let convention = if arch == Arch::X86_64 { CallConv::WindowsFastcall } else { CallConv::SystemV };
    let shapes = [
        tail,
        Shape { tail_call: true, stack: 64, ..tail },
        // These pass less on the stack than they took, and more.
        Shape { tail_call: true, parameters: 30, ..tail },
        Shape { tail_call: true, stack: 5000, ..tail },
        Shape { tail_call: true, parameters: 12, ..tail },
        Shape { tail_call: true, ..tail },
        Shape { parameters: 10, kept: 2, ..tail },
        Shape { convention, kept: 3, switches: true, ..plain },
        Shape { stack: 40_000, kept: 1, ..plain },
        Shape { kept: 14, switches: true, ..plain },
    ];
    let mut callee = None;
    for (index, shape) in shapes.into_iter().enumerate() {
        let id = module.declare_function(&format!("f{index}"), Linkage::Hidden, &shape.signature()).unwrap();
        define(&mut module, id, |module, builder, parameters| shape.code(module, builder, parameters[0], callee));
        callee = Some((shape, id));
    }
    let mut object = module.finish().unwrap();
    object.export("outer=f9".parse().unwrap()).unwrap();
    let sum: i64 = shapes.iter().flat_map(|shape| 3..shape.kept + 3).sum();
    (object, 63 + 63 * sum)
}

fn check(machine: &Machine, features: &[&str]) {
    let scratch = Scratch::default();
    let (object, result) = chain(&format!("{}-unknown-linux-gnu", machine.target().arch()), features);
    Link::shared("test").object(object).run().unwrap().write_to(scratch.path("")).unwrap();
    scratch.write(
        "main.c",
        r#"int printf(const char *, ...); long outer(long); int main(void) { printf("%ld", outer(63)); }"#,
    );
    scratch.run(&format!("{} -g main.c libtest.so -Wl,-rpath,$PWD -o main", machine.compiler));
    assert_eq!(scratch.run(&format!("{} ./main", machine.runner)), result.to_string());
    machine.assert_unwinds_everywhere(&scratch, "f9");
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
    check(&Machine::AARCH64, &["preserve_frame_pointers=false"]);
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

#[test]
fn windows_and_macos_can_state_them_all() {
    for arch in ["x86_64", "aarch64"] {
        for system in ["pc-windows-msvc", "apple-darwin"] {
            // With a pinned register, AArch64 saves pairs that are not neighbours.
            let (object, _) = chain(&format!("{arch}-{system}"), &["enable_pinned_reg"]);
            let linked = Link::shared("test").object(object).run();
            assert_eq!(linked.err().map(|error| error.to_string()), None, "{arch}-{system}");
        }
    }
}
