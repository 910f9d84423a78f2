//! Where the CFA lies at each instruction, for debug formats that have no word for it.

use super::flow::{Function, Row};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::register::Machine;
use crate::model::object::rule::{CfaRow, Change, Column, FrameRow};

/// In rising order of offset. There are none if the function has no frame, or if its stack pointer cannot be followed.
pub fn rows(object: &Object, id: SymbolId) -> Vec<CfaRow> {
    let Some(function) = Function::new(object, id) else { return Vec::new() };
    if !function.frame.rows().is_empty() {
        return stated(object, function.frame.rows());
    }
    let rows = match function.flow() {
        Ok(flow) => flow.rows,
        Err(_) if function.body.base.is_some() => function.stated_rows(),
        Err(_) => Vec::new(),
    };
    let restated = |Row { offset, state }| {
        let (base, above) = state.cfa();
        CfaRow { offset, rule: Some((base.map_or(Column::StackPointer, Column::Register), above)) }
    };
    rows.into_iter().map(restated).collect()
}

fn stated(object: &Object, rows: &[FrameRow]) -> Vec<CfaRow> {
    let mut rule = Some((Column::StackPointer, Machine::of(object.arch()).call_depth.into()));
    let (mut found, mut remembered) = (vec![CfaRow { offset: 0, rule }], Vec::new());
    for FrameRow { offset, rules } in rows {
        for change in rules {
            match *change {
                Change::Cfa { register, offset } => rule = Some((register.canonical(object.arch()), offset.into())),
                Change::CfaExpression { .. } => rule = None,
                Change::Remember {} => remembered.push(rule),
                Change::Recall {} => rule = remembered.pop().flatten(),
                _ => {}
            }
        }
        found.push(CfaRow { offset: *offset, rule });
    }
    found
}
