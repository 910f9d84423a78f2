//! The package `downhaul-cranelift`.

#[path = "../common/mod.rs"]
pub mod common;
mod debugging;
mod errors;
mod frames;
mod program;

use cranelift_codegen::Context;
use cranelift_codegen::ir::{AbiParam, Signature, Value, types};
use cranelift_codegen::isa::{self, CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{FuncId, Module};

/// Each setting, shared or the processor's own, is `NAME` or `NAME=VALUE`.
fn isa(triple: &str, settings: &[&str]) -> OwnedTargetIsa {
    let (mut shared, mut own) = (settings::builder(), isa::lookup_by_name(triple).unwrap());
    for setting in settings {
        let (name, value) = setting.split_once('=').unwrap_or((setting, "true"));
        shared.set(name, value).or_else(|_| own.set(name, value)).unwrap();
    }
    own.finish(settings::Flags::new(shared)).unwrap()
}

/// It takes so many 64-bit integers, and returns one.
fn signature(call_conv: CallConv, parameters: usize) -> Signature {
    let int = AbiParam::new(types::I64);
    Signature { params: vec![int; parameters], returns: vec![int], call_conv }
}

/// Defines a function whose `body` starts in the entry block, with the parameters.
fn define<M: Module>(
    module: &mut M,
    id: FuncId,
    body: impl FnOnce(&mut M, &mut FunctionBuilder<'_>, &[Value]),
) -> Context {
    let (mut context, mut scratch) = (module.make_context(), FunctionBuilderContext::new());
    context.func.signature = module.declarations().get_function_decl(id).signature.clone();
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let parameters = builder.block_params(entry).to_vec();
    body(module, &mut builder, &parameters);
    builder.seal_all_blocks();
    builder.finalize(module.target_config());
    module.define_function(id, &mut context).unwrap();
    context
}
