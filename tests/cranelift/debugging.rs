//! Source locations and value labels, as a debugger sees them.

use cranelift_codegen::ir::{InstBuilder, SourceLoc, ValueLabel};
use cranelift_module::{Linkage, Module};
use downhaul::{Encoding, Link, Type, Variable};
use downhaul_cranelift::DownhaulModule;

use crate::common::{Machine, Scratch, assert_in_order};
use crate::{define, isa, signature};

/// More values than registers live across a call, so that some are spilled.
const VALUES: u32 = 16;

fn labels_are_variables(machine: &Machine) {
    let triple = format!("{}-unknown-linux-gnu", machine.target().arch());
    let mut module = DownhaulModule::new(isa(&triple, &["is_pic", "unwind_info=false"])).unwrap();
    let one = signature(module.isa().default_call_conv(), 1);
    let pause = module.declare_function("pause_here", Linkage::Import, &one).unwrap();
    let id = module.declare_function("powers", Linkage::Export, &one).unwrap();
    let context = define(&mut module, id, |module, builder, parameters| {
        builder.func.collect_debug_info();
        builder.set_srcloc(SourceLoc::new(2));
        let mut values = vec![parameters[0]];
        (1..VALUES as usize).for_each(|index| values.push(builder.ins().imul(values[index - 1], parameters[0])));
        values.iter().zip(0..).for_each(|(&value, label)| builder.set_val_label(value, ValueLabel::from_u32(label)));
        builder.set_srcloc(SourceLoc::new(103));
        let pause = module.declare_func_in_func(pause, builder.func);
        builder.ins().call(pause, parameters);
        builder.set_srcloc(SourceLoc::new(4));
        let sum = values.into_iter().reduce(|sum, value| builder.ins().bxor(sum, value)).unwrap();
        builder.ins().return_(&[sum]);
    });
    let position = |at: SourceLoc| (if at.bits() > 100 { "macro.toy" } else { "powers.toy" }, at.bits() % 100, 0);
    module.add_lines(id, &context, SourceLoc::new(1), position).unwrap();
    let long = module.object_mut().add_type(Type::base("long", Encoding::Signed, 8)).unwrap();
    for label in 0..VALUES {
        module
            .add_variable(id, &context, ValueLabel::from_u32(label), Variable::local(format!("p{label}"), long))
            .unwrap();
    }

    let scratch = Scratch::default();
    Link::shared("test").object(module.finish().unwrap()).run().unwrap().write_to(scratch.path("")).unwrap();
    scratch.write("main.c", "long powers(long); long pause_here(long x) { return x; }\nint main(void) { powers(2); }");
    scratch.run(&format!(
        "llvm-dwarfdump --verify libtest.so; {} -g main.c libtest.so -Wl,-rpath,$PWD -o main",
        machine.compiler
    ));
    let commands = ["break powers", "break pause_here", "continue", "continue", "backtrace", "up", "info locals"];
    let answers = machine.gdb(&scratch, &commands);
    assert_in_order(&answers, &["powers () at ./powers.toy:2", "in powers () at ./macro.toy:3", "in main () at"]);
    (0..VALUES).for_each(|label| assert_in_order(&answers, &[&format!("p{label} = {}\n", 2 << label)]));
}

#[test]
#[ignore = "needs gdb and llvm"]
fn on_x86_64() {
    labels_are_variables(&Machine::X86_64);
}

#[test]
#[ignore = "needs qemu-user, gdb-multiarch, llvm and gcc for aarch64"]
fn on_aarch64() {
    labels_are_variables(&Machine::AARCH64);
}
