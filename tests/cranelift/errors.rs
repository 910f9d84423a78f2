//! Misuse gets the errors that cranelift-object gives, and an error where that panics.

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::isa::CallConv;
use cranelift_module::{DataDescription, FuncId, Linkage, Module, ModuleError, ModuleReloc, ModuleResult};
use cranelift_object::{ObjectBuilder, ObjectModule};
use downhaul_cranelift::DownhaulModule;
use pretty_assertions::assert_eq;

use crate::{isa, signature};

fn module() -> DownhaulModule {
    DownhaulModule::new(isa("x86_64-unknown-linux-gnu", &[])).unwrap()
}

fn bytes(section: Option<&str>) -> DataDescription {
    let mut data = DataDescription::new();
    data.define([1; 8].into());
    section.inspect(|section| data.set_custom_section(section));
    data
}

/// What comes of each mistake.
fn mistakes(module: &mut dyn Module) -> Vec<String> {
    fn told<T>(result: ModuleResult<T>) -> String {
        result.map_or_else(|error| error.to_string(), |_| "accepted".into())
    }
    let [one, two] = [1, 2].map(|count| signature(CallConv::SystemV, count));
    let [own, foreign] = [("f", Linkage::Local), ("g", Linkage::Import)]
        .map(|(name, linkage)| module.declare_function(name, linkage, &one).unwrap());
    let [data, extern_data, thread] =
        [("d", Linkage::Export, false), ("e", Linkage::Import, false), ("t", Linkage::Local, true)]
            .map(|(name, linkage, tls)| module.declare_data(name, linkage, true, tls).unwrap());
    let (nameless, mut context) = (module.declare_anonymous_function(&one).unwrap(), module.make_context());
    // A block with no terminator.
    let block = context.func.dfg.make_block();
    context.func.layout.append_block(block);
    let mut all = vec![
        told(module.declare_function("f", Linkage::Local, &two)),
        told(module.declare_function("d", Linkage::Local, &one)),
        told(module.declare_data("f", Linkage::Local, true, false)),
        told(module.declare_function("a\0b", Linkage::Local, &one)),
        told(module.declare_data("a\0b", Linkage::Local, true, false)),
        told(module.define_function(own, &mut context)),
        told(module.define_data(thread, &bytes(Some("a,b")))),
    ];
    all.extend(
        [own, own, foreign, nameless, nameless].map(|id| told(module.define_function_bytes(id, 1, &[0xc3], &[]))),
    );
    all.extend([data, data, extern_data].map(|id| told(module.define_data(id, &bytes(None)))));
    for section in [
        "plain",
        "seventeen_letters,b",
        "a,seventeen_letters",
        "a,b,odd",
        "a,b,regular,debug+odd",
        "a,b,regular,debug,c",
        "a,b,regular,no_dead_strip",
    ] {
        let id = module.declare_anonymous_data(true, false).unwrap();
        all.push(told(module.define_data(id, &bytes(Some(section)))));
    }
    all
}

#[test]
fn they_are_those_of_cranelift_object() {
    for (triple, refused) in
        [("x86_64-unknown-linux-gnu", 12), ("x86_64-pc-windows-msvc", 12), ("x86_64-apple-darwin", 18)]
    {
        let builder = ObjectBuilder::new(isa(triple, &[]), "test", cranelift_module::default_libcall_names());
        let ours = mistakes(&mut DownhaulModule::new(isa(triple, &[])).unwrap());
        assert_eq!(ours, mistakes(&mut ObjectModule::new(builder.unwrap())), "{triple}");
        assert_eq!(ours.iter().filter(|told| *told != "accepted").count(), refused, "{ours:#?}");
    }
}

#[test]
fn what_would_panic_there_is_an_error() {
    let mut module = module();
    let data = module.declare_data("d", Linkage::Export, true, false).unwrap();
    let function = module.declare_function("f", Linkage::Preemptible, &signature(CallConv::SystemV, 0)).unwrap();
    let relocation = |kind, name: FuncId| [ModuleReloc { offset: 0, kind, name: name.into(), addend: 0 }];
    let stranger = FuncId::from_u32(9);
    for (result, expected) in [
        (module.define_data(data, &DataDescription::new()), "d has no contents"),
        (module.define_function_bytes(function, 1, &[0; 8], &relocation(Reloc::Arm32Call, function)), "not supported"),
        (
            module.define_function_bytes(function, 1, &[0; 8], &relocation(Reloc::Abs8, stranger)),
            "u0:9 is not declared",
        ),
        (module.define_function_bytes(stranger, 1, &[0xc3], &[]), "Undeclared identifier: u0:9"),
    ] {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert!(matches!(
        module.declare_data("d", Linkage::Export, true, true),
        Err(ModuleError::IncompatibleDeclaration(_))
    ));
    assert_eq!(
        module.finish().unwrap_err().to_string(),
        "variable d: with linkage Export it must be defined but is not"
    );
}

#[test]
fn a_system_that_downhaul_lacks_is_not_supported() {
    assert_eq!(DownhaulModule::new(isa("x86_64-unknown-freebsd", &[])).unwrap_err().exit_status(), 2);
}
