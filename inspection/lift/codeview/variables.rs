//! Parameters and locals, and the def ranges that say where they are.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashSet;

use super::Lifter;
use crate::codeview::fields::{Fields, Reading};
use crate::codeview::kinds::*;
use crate::codeview::record::Record;
use crate::codeview::registers;
use crate::inspection::lift::debug::variables::fit;
use crate::model::object::check::{self, Site};
use crate::model::object::scope::{Description, Stay, Variable};
use crate::model::object::storage::{Held, Piece};
use crate::model::target::Arch;

/// What the locations in a procedure count from.
#[derive(Clone, Copy)]
pub struct Procedure {
    pub address: u64,
    pub size: u32,
    /// `S_FRAMEPROC`'s flags, which name the frame's register for locals and that for parameters.
    pub frame_flags: u32,
}

impl Procedure {
    pub fn offset(self, address: u64) -> u32 {
        address.saturating_sub(self.address).min(self.size.into()) as u32
    }

    fn frame_register(self, arch: Arch, is_parameter: bool) -> u16 {
        let others = if arch == Arch::X86_64 { [334, 341] } else { [79, 69] };
        let choices = [0, registers::stack_pointer(arch), others[0], others[1]];
        choices[(self.frame_flags >> if is_parameter { 16 } else { 14 } & 3) as usize]
    }
}

/// A place of the whole variable, or of the member that has this offset and at most this size.
type Def = (Held, Option<(u64, u64)>);

impl Lifter<'_, '_> {
    /// A variable with no location yet, unless it has no type that a variable can have.
    pub(super) fn variable(&mut self, index: u32, name: String) -> Option<Variable> {
        let ty = self.type_of(index).filter(|&ty| check::value(self.object, ty).is_ok());
        self.omitted.debug("variables with no type", ty.is_none().into());
        Some(Variable { artificial: name.is_empty() || name == "this", ..Variable::local(name, ty?) })
    }

    pub(super) fn in_memory(&self, register: u16, offset: i32) -> Option<Held> {
        let arch = self.object.arch();
        if register == registers::stack_pointer(arch) {
            return Some(Held::Stack(offset));
        }
        registers::of_number(arch, register).map(|(register, _)| Held::Memory { register, offset })
    }

    /// Locates a variable by the def ranges that follow it.
    pub(super) fn locate(
        &mut self,
        variable: &mut Variable,
        ranges: &[Record<'_>],
        procedure: Procedure,
    ) -> Reading<()> {
        let mut defs = Vec::new();
        for &record in ranges {
            let mut fields = Fields::of(record);
            match self.def(
                record.kind,
                &mut fields,
                procedure.frame_register(self.object.arch(), variable.parameter),
            )? {
                Some((held, _)) if record.kind == S_DEFRANGE_FRAMEPOINTER_REL_FULL_SCOPE => {
                    variable.location = Some(held);
                    return Ok(());
                }
                Some(def) => defs.extend(code(fields, procedure)?.into_iter().map(|code| (code, def.clone()))),
                None => self.omitted.debug("variable locations", 1),
            }
        }
        // Def ranges overlap where they are of different members, so the code is cut wherever one starts or ends.
        let mut cuts: Vec<_> = defs.iter().flat_map(|(code, _)| [code.start, code.end]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let mut stretches = vec![BTreeMap::new(); cuts.len()];
        for (code, (held, member)) in &defs {
            let [first, end] = [code.start, code.end].map(|at| cuts.partition_point(|&cut| cut < at));
            self.spend(size_of::<Piece>() * (end - first))?;
            stretches[first..end].iter_mut().for_each(|stretch| _ = stretch.insert(*member, held));
        }
        for (code, stretch) in cuts.windows(2).zip(stretches) {
            let Some(location) = self.joined(variable, &stretch) else { continue };
            match variable.locations.last_mut() {
                Some(last) if last.end == code[0] && last.location == location => last.end = code[1],
                _ => variable.locations.push(Stay { start: code[0], end: code[1], location }),
            }
        }
        Ok(())
    }

    fn def(&self, kind: u16, fields: &mut Fields<'_>, frame_register: u16) -> Reading<Option<Def>> {
        let in_register = |number| registers::of_number(self.object.arch(), number);
        Ok(match kind {
            S_DEFRANGE_REGISTER => in_register(fields.u32()? as u16).map(|(it, _)| (Held::Register(it), None)),
            S_DEFRANGE_SUBFIELD_REGISTER => {
                let (register, member) = (in_register(fields.u32()? as u16), u64::from(fields.u32()? & 0xfff));
                register.map(|(it, size)| (Held::Register(it), Some((member, size))))
            }
            S_DEFRANGE_FRAMEPOINTER_REL | S_DEFRANGE_FRAMEPOINTER_REL_FULL_SCOPE => {
                self.in_memory(frame_register, fields.u32()? as i32).map(|held| (held, None))
            }
            S_DEFRANGE_REGISTER_REL => {
                let (register, flags) = (fields.u16()?, fields.u16()?);
                let member = (flags & 1 != 0).then_some((u64::from(flags >> 4), 8));
                self.in_memory(register, fields.u32()? as i32).map(|held| (held, member))
            }
            _ => None,
        })
    }

    /// One location for all that holds in a stretch of code. A def range gives no size, so a piece has its member's.
    fn joined(&mut self, variable: &Variable, stretch: &BTreeMap<Option<(u64, u64)>, &Held>) -> Option<Held> {
        if let Some(&whole) = stretch.get(&None) {
            return Some(whole.clone());
        }
        let mut pieces = Vec::<Piece>::new();
        for ((offset, most), &held) in stretch.iter().filter_map(|(&member, held)| Some((member?, held))) {
            let size = match self.scalars.at(self.object, variable.ty, offset) {
                0 => most.min(8),
                size => size.min(most),
            };
            pieces.pop_if(|last| last.bit_offset == 8 * offset);
            pieces.last_mut().into_iter().for_each(|last| last.bits = last.bits.min(8 * offset - last.bit_offset));
            pieces.push(Piece { bit_offset: 8 * offset, bits: 8 * size, location: held.clone() });
        }
        (!pieces.is_empty()).then(|| Held::Pieces(pieces.into()))
    }

    /// Leaves out the locations that the model refuses.
    pub(super) fn keep_sound(&mut self, description: &mut Description) {
        let (site, ids) = (Site::of_global(self.object), HashSet::default());
        let in_scopes = description.scopes.iter_mut().flat_map(|scope| &mut scope.variables);
        for variable in description.variables.iter_mut().chain(in_scopes) {
            let layout = site.object.layouts.get(variable.ty);
            variable.location.take_if(|location| !fit(&site, location, layout, &ids, self.omitted));
            variable.locations.retain_mut(|stay| fit(&site, &mut stay.location, layout, &ids, self.omitted));
        }
    }
}

/// The code of a def range, less its gaps.
fn code(mut fields: Fields<'_>, procedure: Procedure) -> Reading<Vec<Range<u32>>> {
    let (first, size) = (fields.address()?, u64::from(fields.u16()?));
    let (mut ranges, mut start) = (Vec::new(), 0);
    while !fields.is_empty() {
        let (gap, length) = (u64::from(fields.u16()?).min(size), u64::from(fields.u16()?));
        ranges.push(start..gap);
        start = start.max(gap + length);
    }
    ranges.push(start..size);
    let offsets = ranges.into_iter().map(|it| procedure.offset(first + it.start)..procedure.offset(first + it.end));
    Ok(offsets.filter(|code| !code.is_empty()).collect())
}
