//! Builds one library from 1,000 compiled Cranelift functions, through downhaul and through cranelift-object and lld.
//!
//! Each way starts from the same compiled functions, and ends with the library on disk. Only downhaul's has frames,
//! since cranelift-object takes those only from functions that it compiles itself.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use cranelift_codegen::Context;
use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature, types};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{FuncId, Linkage, Module, ModuleReloc};
use cranelift_object::{ObjectBuilder, ObjectModule};
use downhaul::Link;
use downhaul::inspect::Interface;
use downhaul_cranelift::DownhaulModule;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const FUNCTIONS: usize = 1_000;
const ROUNDS: usize = 41;

fn main() -> Result<()> {
    let mut flags = settings::builder();
    flags.enable("is_pic")?;
    let isa = isa::lookup_by_name("x86_64-unknown-linux-gnu")?.finish(settings::Flags::new(flags))?;
    let (compiled, lld) = (compile(&isa)?, find_lld()?);
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        // Some file systems flush a file that replaces another, so each round starts in an empty folder.
        let folder = tempfile::tempdir()?;
        let [ours, theirs] = ["ours.so", "theirs.so"].map(|name| folder.path().join(name));
        times[0].push(milliseconds(|| with_downhaul(&isa, &compiled, &ours))?);
        times[1].push(milliseconds(|| with_lld(&isa, &compiled, &lld, &theirs))?);
        for library in [ours, theirs] {
            assert_eq!(Interface::file(library).exports()?.rows.len(), FUNCTIONS / 10);
        }
    }
    let [ours, theirs] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!("elf {FUNCTIONS}  downhaul {ours:.2} ms  cranelift-object+lld {theirs:.2} ms  {:.1}x", theirs / ours);
    Ok(())
}

fn milliseconds(build: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    build().map(|()| start.elapsed().as_secs_f64() * 1000.0)
}

/// The lld that the tests use.
fn find_lld() -> Result<PathBuf> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/environment.bash");
    let found = Command::new("bash").args(["-c", r#"source "$0"; type -P ld.lld"#, script]).output()?;
    let path = String::from_utf8(found.stdout)?;
    if found.status.success() { Ok(path.trim().into()) } else { Err("no lld; tests/setup installs it".into()) }
}

fn signature(module: &impl Module) -> Signature {
    let int = AbiParam::new(types::I64);
    Signature { params: vec![int], returns: vec![int], ..module.make_signature() }
}

/// Every tenth function is exported.
fn declare(module: &mut impl Module) -> Result<Vec<FuncId>> {
    let signature = signature(module);
    let linkage = |index| if index % 10 == 9 { Linkage::Export } else { Linkage::Local };
    let mut declare = |index| Ok(module.declare_function(&format!("function_{index}"), linkage(index), &signature)?);
    (0..FUNCTIONS).map(&mut declare).collect()
}

/// Each returns 0 for 0, and otherwise adds its argument to what the one before returns for it.
fn compile(isa: &OwnedTargetIsa) -> Result<Vec<Context>> {
    let mut module = DownhaulModule::new(isa.clone())?;
    let (ids, mut scratch, mut all) = (declare(&mut module)?, FunctionBuilderContext::new(), Vec::new());
    for index in 0..FUNCTIONS {
        let mut context = module.make_context();
        context.func.signature = signature(&module);
        let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
        let [entry, work, zero] = [(); 3].map(|()| builder.create_block());
        let argument = builder.append_block_param(entry, types::I64);
        builder.switch_to_block(entry);
        builder.ins().brif(argument, work, &[], zero, &[]);
        builder.switch_to_block(zero);
        builder.ins().return_(&[argument]);
        builder.switch_to_block(work);
        let mut sum = argument;
        if index > 0 {
            let callee = module.declare_func_in_func(ids[index - 1], builder.func);
            let call = builder.ins().call(callee, &[argument]);
            sum = builder.inst_results(call)[0];
        }
        let sum = builder.ins().iadd(sum, argument);
        builder.ins().return_(&[sum]);
        builder.seal_all_blocks();
        builder.finalize(module.target_config());
        context.compile(&**isa, &mut Default::default()).map_err(|error| error.inner)?;
        all.push(context);
    }
    Ok(all)
}

fn with_downhaul(isa: &OwnedTargetIsa, compiled: &[Context], output: &Path) -> Result<()> {
    let mut module = DownhaulModule::new(isa.clone())?;
    for (id, context) in declare(&mut module)?.into_iter().zip(compiled) {
        module.define_compiled(id, context)?;
    }
    Link::shared("generated").output(output).object(module.finish()?).write()?;
    Ok(())
}

fn with_lld(isa: &OwnedTargetIsa, compiled: &[Context], lld: &Path, output: &Path) -> Result<()> {
    let mut module =
        ObjectModule::new(ObjectBuilder::new(isa.clone(), "generated", cranelift_module::default_libcall_names())?);
    for (id, context) in declare(&mut module)?.into_iter().zip(compiled) {
        let code = &context.compiled_code().ok_or("a function is not compiled")?.buffer;
        let relocations: Vec<_> =
            code.relocs().iter().map(|it| ModuleReloc::from_mach_reloc(it, &context.func, id)).collect();
        module.define_function_bytes(id, code.alignment.into(), code.data(), &relocations)?;
    }
    let object = output.with_extension("o");
    std::fs::write(&object, module.finish().emit()?)?;
    let status = Command::new(lld).arg("-shared").arg(object).arg("-o").arg(output).status()?;
    if status.success() { Ok(()) } else { Err(format!("lld ended with {status}").into()) }
}
