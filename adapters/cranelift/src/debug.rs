//! Source locations and value labels as lines and variables.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::anyhow;
use cranelift_codegen::ir::{SourceLoc, StackSlot, ValueLabel};
use cranelift_codegen::{CompiledCode, Context, LabelValueLoc};
use cranelift_module::{FuncId, FuncOrDataId, ModuleError, ModuleResult};
use downhaul::{Line, Location, Variable};

use crate::frame::{Prologue, register};
use crate::module::{DownhaulModule, compiled};

/// What a [`SourceLoc`] stands for: a file, a line and a column. Both count from 1, and the column may be 0 for none.
pub type Position<'f> = (&'f str, u32, u32);

/// Where Cranelift keeps a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Home {
    /// Wherever the values with this label are. Call `Function::collect_debug_info` before any is labelled.
    Label(ValueLabel),
    /// In this slot, throughout.
    Slot(StackSlot),
}

impl From<ValueLabel> for Home {
    fn from(label: ValueLabel) -> Self {
        Self::Label(label)
    }
}

impl From<StackSlot> for Home {
    fn from(slot: StackSlot) -> Self {
        Self::Slot(slot)
    }
}

/// Each of these takes the context in which the function was just defined, before that is cleared.
impl DownhaulModule {
    /// Gives a defined function its lines. `start` is the location of its heading, to which the prologue belongs, and
    /// `position` says what a location stands for.
    pub fn add_lines<'f>(
        &mut self,
        function: FuncId,
        context: &Context,
        start: SourceLoc,
        mut position: impl FnMut(SourceLoc) -> Position<'f>,
    ) -> ModuleResult<()> {
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for (index, (code, location)) in runs(compiled(context)?, start).into_iter().enumerate() {
            let (file, line, column) = position(location);
            let row = Line::new(code.start, line).column(column);
            files.entry(file).or_default().push(if index == 1 { row.prologue_end() } else { row });
        }
        self.amend(FuncOrDataId::Func(function), |definition| {
            files.into_iter().fold(definition, |definition, (file, rows)| definition.lines(file, rows))
        })
    }

    /// Gives a defined function its next parameter, or a local of its outermost scope.
    pub fn add_variable(
        &mut self,
        function: FuncId,
        context: &Context,
        home: impl Into<Home>,
        variable: Variable,
    ) -> ModuleResult<()> {
        let variable = self.locate(context, home, variable)?;
        self.amend(FuncOrDataId::Func(function), |definition| definition.variable(variable))
    }

    /// The variable with its locations, for a [`Scope`](downhaul::Scope). It has none if it was optimised away.
    pub fn locate(&self, context: &Context, home: impl Into<Home>, mut variable: Variable) -> ModuleResult<Variable> {
        let (code, arch) = (compiled(context)?, self.target.arch());
        match home.into() {
            Home::Slot(slot) => {
                let layout = code.buffer.frame_layout().filter(|_| context.func.sized_stack_slots.is_valid(slot));
                let layout = layout.ok_or_else(|| ModuleError::Backend(anyhow!("the function has no {slot}")))?;
                let depth = Prologue::new(arch, code).map_err(ModuleError::Backend)?.depth + layout.frame_to_fp_offset;
                Ok(variable.at(Location::Cfa(layout.stackslots[slot].offset as i32 - depth as i32)))
            }
            Home::Label(label) => {
                let mut ranges: Vec<_> = code.value_labels_ranges.get(&label).into_iter().flatten().collect();
                ranges.sort_by_key(|range| range.start);
                // A value may be in two places at once, and debuggers want one.
                let mut reached = 0;
                for range in ranges {
                    let location = match range.loc {
                        LabelValueLoc::Reg(it) => it.to_real_reg().map(|it| Location::Register(register(arch, it))),
                        LabelValueLoc::CFAOffset(offset) => offset.try_into().ok().map(Location::Cfa),
                    };
                    let rest = range.start.max(reached)..range.end;
                    if let (Some(location), false) = (location, rest.is_empty()) {
                        (variable, reached) = (variable.during(rest, location), range.end);
                    }
                }
                Ok(variable)
            }
        }
    }

    /// The code of the locations that `is_inside` accepts, for a [`Scope`](downhaul::Scope). There may be none.
    pub fn code_of(
        &self,
        context: &Context,
        mut is_inside: impl FnMut(SourceLoc) -> bool,
    ) -> ModuleResult<Vec<Range<u32>>> {
        let runs = runs(compiled(context)?, SourceLoc::default()).into_iter();
        Ok(runs.filter(|&(_, location)| !location.is_default() && is_inside(location)).map(|(code, _)| code).collect())
    }
}

/// All of the code, in runs of one location. What has none, such as a spill, goes with what comes before it.
fn runs(code: &CompiledCode, start: SourceLoc) -> Vec<(Range<u32>, SourceLoc)> {
    let located = code.buffer.get_srclocs_sorted().iter().filter(|each| !each.loc.is_default());
    let mut starts = vec![(0, start)];
    starts.extend(located.map(|each| (each.start, each.loc)));
    starts.dedup_by_key(|&mut (_, location)| location);
    let ends = starts.iter().skip(1).map(|&(start, _)| start).chain([code.buffer.total_size()]);
    starts.iter().zip(ends).map(|(&(start, at), end)| (start..end, at)).filter(|(code, _)| !code.is_empty()).collect()
}
