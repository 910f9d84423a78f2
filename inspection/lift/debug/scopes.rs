//! What lies within a function: blocks, inlined calls, labels and calls.

use gimli::constants as dw;

use super::Lifter;
use super::functions::Function;
use super::nesting::{Claim, nest};
use super::tree::{Die, Reading};
use crate::model::object::position::Position;
use crate::model::object::scope::{Description, Inlined, Label, ScopeRecord};

impl<'a> Lifter<'a, '_> {
    pub(super) fn contents(
        &mut self,
        top: Die<'a>,
        function: &mut Function,
        description: &mut Description,
    ) -> Reading<()> {
        let file = description.declared.as_ref().map(|position| position.file.clone());
        // The first of each list stands for the function.
        let mut claims = vec![Claim { parent: 0, is_inlined: false, code: Vec::from_iter(Some(0..function.size)) }];
        let variables = self.variables(top, function, file.as_deref(), true)?;
        let mut scopes = vec![ScopeRecord { variables, ..ScopeRecord::default() }];
        // For each entry that is open: where its descendants end, its scope, and the innermost inlined call.
        let (mut open, mut next) = (vec![(top.end(), 0, 0)], top.index + 1);
        while let Some(&(end, parent, mut call)) = open.last() {
            if next >= end {
                open.pop();
                continue;
            }
            let die = self.tree.die(next);
            next = die.end();
            let has_code = die.has(dw::DW_AT_low_pc) || die.has(dw::DW_AT_ranges);
            let is_inlined = die.tag() == dw::DW_TAG_inlined_subroutine;
            match die.tag() {
                dw::DW_TAG_label => scopes[parent].labels.extend(label(die, function)),
                dw::DW_TAG_call_site | dw::DW_TAG_GNU_call_site => description.calls.extend(self.call(die, function)),
                dw::DW_TAG_inlined_subroutine if !has_code => {}
                dw::DW_TAG_inlined_subroutine
                | dw::DW_TAG_lexical_block
                | dw::DW_TAG_try_block
                | dw::DW_TAG_catch_block => {
                    // Debuggers take what is in a block with no code for its parent's.
                    let own = if has_code { scopes.len() } else { parent };
                    if has_code {
                        let code: Vec<_> =
                            die.ranges()?.into_iter().flat_map(|range| function.offsets(range)).collect();
                        self.tree.spend(code.len())?;
                        claims.push(Claim { parent, is_inlined, code });
                        let inlined = is_inlined.then(|| self.inlined_call(die)).transpose()?.map(Box::new);
                        let depth = if parent == 0 { 0 } else { scopes[parent].depth + 1 };
                        scopes.push(ScopeRecord { depth, inlined, ..ScopeRecord::default() });
                    }
                    call = if is_inlined { own } else { call };
                    let own_file = scopes[call].inlined.as_ref().map(|it| &*it.declared.file).or(file.as_deref());
                    let variables = self.variables(die, function, own_file, is_inlined)?;
                    scopes[own].variables.extend(variables);
                    open.push((die.end(), own, call));
                    next = die.index + 1;
                }
                _ => {}
            }
        }
        for ((scope, code), claim) in
            scopes.iter_mut().zip(nest(&claims, &|steps| self.tree.spend(steps))?).zip(&claims)
        {
            self.omitted
                .debug("scopes whose code is all another's", (code.is_empty() && !claim.code.is_empty()).into());
            scope.ranges = code;
        }
        let own = scopes.remove(0);
        scopes.retain(|scope| !scope.ranges.is_empty());
        (description.variables, description.labels, description.scopes) = (own.variables, own.labels, scopes);
        Ok(())
    }

    fn inlined_call(&mut self, die: Die<'a>) -> Reading<Inlined> {
        let origin = die.reference(dw::DW_AT_abstract_origin).unwrap_or(die);
        let mut call = match self.inlined.get(&origin.index) {
            Some(known) => known.clone(),
            None => {
                let function = self.inlined_function(origin)?;
                self.inlined.entry(origin.index).or_insert(function).clone()
            }
        };
        self.tree.spend_on_text(
            call.name.len() + call.declared.file.len() + call.linkage_name.as_ref().map_or(0, String::len),
        )?;
        call.called = Position {
            file: die.file_of(dw::DW_AT_call_file).unwrap_or_else(|| die.unit_name()),
            line: die.number(dw::DW_AT_call_line).unwrap_or(0),
            column: die.number(dw::DW_AT_call_column).unwrap_or(0),
        };
        Ok(call)
    }

    /// What all inlined calls of a function have in common.
    fn inlined_function(&mut self, origin: Die<'a>) -> Reading<Inlined> {
        let lineage = origin.lineage();
        let (within, member) = self.membership(&lineage)?;
        Ok(Inlined {
            name: lineage.name().or_else(|| lineage.linkage_name()).unwrap_or_else(|| "<unknown>".into()),
            linkage_name: lineage.linkage_name(),
            within,
            member,
            returns: self.type_of(lineage.with(dw::DW_AT_type)),
            declared: lineage.declared().unwrap_or_else(|| Position { file: origin.unit_name(), line: 0, column: 0 }),
            called: Position { file: String::new(), line: 0, column: 0 },
        })
    }
}

/// A label that was optimized out has no address.
fn label(die: Die<'_>, function: &Function) -> Option<Label> {
    Some(Label { offset: function.offset(die.address(dw::DW_AT_low_pc)?)?, name: die.lineage().name()? })
}
