//! Links in memory, judged by rspirv's own reader.

use pretty_assertions::assert_eq;
use proptest::prelude::*;
use rspirv::binary::Assemble;
use rspirv::dr::{self, Builder, Operand};
use rspirv::spirv::{AddressingModel, Capability, Decoration, FunctionControl, LinkageType, MemoryModel, Op};

use crate::model::testing::{assert_refused, seeded};
use crate::{Kind, Link, Linked, Result, Settings};

/// Exports a function that switches on a 64-bit constant, and then calls an import.
fn unit(export: &str, import: &str) -> Vec<u32> {
    let mut builder = Builder::new();
    [Capability::Addresses, Capability::Kernel, Capability::Linkage].into_iter().for_each(|it| builder.capability(it));
    builder.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
    let (void, long) = (builder.type_void(), builder.type_int(64, 0));
    let (action, five) = (builder.type_function(void, []), builder.constant_bit64(long, 5));
    let start = |builder: &mut Builder, name: &str, linkage| {
        let id = builder.begin_function(void, None, FunctionControl::NONE, action).unwrap();
        builder.decorate(id, Decoration::LinkageAttributes, [name.into(), Operand::LinkageType(linkage)]);
        id
    };
    let callee = start(&mut builder, import, LinkageType::Import);
    builder.end_function().unwrap();
    start(&mut builder, export, LinkageType::Export);
    let next = builder.id();
    builder.begin_block(None).unwrap();
    builder.switch(five, next, [(Operand::LiteralBit64(1 << 32 | 2), next)]).unwrap();
    builder.begin_block(Some(next)).unwrap();
    builder.function_call(void, None, callee, []).unwrap();
    builder.ret().and_then(|()| builder.end_function()).unwrap();
    builder.module().assemble()
}

fn link(units: &[Vec<u32>], word: fn(u32) -> [u8; 4]) -> Result<Linked> {
    let (target, kind, output) = (Some("opencl-spirv".parse()?), Some(Kind::Object), Some("out.spv".into()));
    let add = |link: Link, (index, unit): (usize, &Vec<u32>)| {
        link.bytes(format!("{index}.spv"), Vec::from_iter(unit.iter().copied().flat_map(word)))
    };
    units.iter().enumerate().fold(Link::new(Settings { target, kind, output, ..Settings::default() }), add).run()
}

#[test]
fn wide_literals_are_no_ids_and_open_declarations_come_first() {
    let linked = link(&[unit("top", "middle"), unit("middle", "bottom")], u32::to_le_bytes).unwrap();
    let module = dr::load_bytes(linked.bytes()).unwrap();
    assert_eq!(Vec::from_iter(module.functions.iter().map(|function| function.blocks.len())), [0, 2, 2]);
    assert_eq!(module.types_global_values.len(), 4);
    for function in &module.functions[1..] {
        let (switch, next) = (&function.blocks[0].instructions[0], function.blocks[1].label_id().unwrap());
        assert_eq!(switch.class.opcode, Op::Switch);
        assert_eq!(
            switch.operands[1..],
            [Operand::IdRef(next), Operand::LiteralBit64(1 << 32 | 2), Operand::IdRef(next)]
        );
    }
}

#[test]
fn byte_order_and_a_second_link_change_nothing() {
    let units = [unit("top", "middle"), unit("middle", "bottom")];
    let once = link(&units, u32::to_le_bytes).unwrap();
    assert_eq!(link(&units, u32::to_be_bytes).unwrap().bytes(), once.bytes());
    let words = once.bytes().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    assert_eq!(link(&[words], u32::to_le_bytes).unwrap().bytes(), once.bytes());
}

#[test]
fn a_later_grammar_is_refused_by_name() {
    let mut later = unit("top", "middle");
    later.push(1 << 16 | 65000);
    assert_refused(link(&[later], u32::to_le_bytes), 2, &["0.spv", "opcode 65000"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, ..seeded() })]

    #[test]
    fn a_spoiled_module_is_refused_or_links_to_one_that_reads(
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..12_u32, any::<bool>()), 1..4),
    ) {
        let mut spoiled = unit("middle", "top");
        for (place, small, adds) in edits {
            let word = place.get_mut(&mut spoiled[1..]);
            *word = if adds { word.wrapping_add(small) } else { small };
        }
        match link(&[unit("top", "middle"), spoiled], u32::to_le_bytes) {
            Ok(linked) => prop_assert!(crate::inspect::Dump::bytes("out.spv", linked.bytes()).format_name().is_ok()),
            Err(error) => prop_assert!(error.to_string().contains(".spv"), "{error}"),
        }
    }
}
