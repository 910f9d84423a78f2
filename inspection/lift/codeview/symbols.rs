//! Symbols: procedures with their blocks and inlined calls, globals, and typedefs.

use super::Lifter;
use super::lines::annotated;
use super::variables::Procedure;
use crate::codeview::fields::{Fields, Reading, split_name};
use crate::codeview::flags::local::IS_PARAMETER;
use crate::codeview::kinds::*;
use crate::codeview::record::Record;
use crate::inspection::lift::debug::nesting::{Claim, Code, nest};
use crate::model::error::Problem;
use crate::model::object::ids::{SymbolId, TypeId};
use crate::model::object::scope::{Description, Inlined, Label, ScopeRecord, Variable};
use crate::model::object::storage::Held;
use crate::model::object::symbol::SymbolKind;
use crate::model::object::types::{Shape, Type};
use crate::model::object::{Object, check};

/// A function's scopes in the order of their records. The first of each list stands for the function.
struct Scopes {
    claims: Vec<Claim>,
    records: Vec<ScopeRecord>,
}

/// What a function's id says of it.
#[derive(Default)]
struct Function {
    name: String,
    within: Option<TypeId>,
    member: Option<u32>,
    ty: Option<TypeId>,
}

fn in_symbol(record: Record<'_>) -> impl FnOnce(Problem) -> Problem {
    let (kind, offset) = (record.kind, record.offset);
    move |problem| problem.after(format_args!("the symbol of kind {kind:#x} at {offset:#x} of a subsection: "))
}

impl Lifter<'_, '_> {
    pub(super) fn symbols(&mut self, mut rest: &[Record<'_>]) -> Reading<()> {
        while let [first, ..] = *rest {
            let mut depth = 0_usize;
            let last = rest.iter().position(|record| {
                depth =
                    (depth + usize::from(opens_scope(record.kind))).saturating_sub(closes_scope(record.kind).into());
                depth == 0
            });
            let own;
            (own, rest) = rest.split_at(last.ok_or("a scope has no end")? + 1);
            match first.kind {
                kind if is_procedure(kind) => self.procedure(first, &own[1..own.len() - 1]),
                S_UDT => self.typedef(Fields::of(first)),
                _ => self.global(first),
            }
            .map_err(in_symbol(first))?;
        }
        Ok(())
    }

    fn typedef(&mut self, mut fields: Fields<'_>) -> Reading<()> {
        let (of, whole) = (self.type_of(fields.u32()?), fields.name()?);
        let (holder, name) = split_name(&whole);
        if of.is_some_and(|of| self.object.types[of.index()].name() != name) && !name.starts_with("<unnamed-") {
            let class = holder.and_then(|holder| self.types.classes.get(holder).copied());
            let within = if class.is_some() { class } else { self.namespace(holder)? };
            self.made(Type { within, ..Type::typedef(name, of) });
        }
        Ok(())
    }

    /// A constant, or a variable that lies in a symbol. `None` for any other record.
    fn fixed(&mut self, record: Record<'_>) -> Reading<Option<Variable>> {
        let mut fields = Fields::of(record);
        let (ty, location) = match record.kind {
            S_CONSTANT => (fields.u32()?, fields.number()?.map(Held::Constant)),
            S_GDATA32 | S_LDATA32 | S_GTHREAD32 | S_LTHREAD32 => {
                let (ty, found) = (fields.u32()?, self.places.symbol_at(fields.address()?));
                let found =
                    found.map(|(id, offset)| (self.object.symbol(id), offset as u32)).filter(|it| it.0.place.is_some());
                self.spend(found.map_or(0, |(symbol, _)| symbol.name.len()))?;
                (ty, found.map(|(symbol, offset)| Held::Symbol { name: symbol.name[..].into(), offset }))
            }
            _ => return Ok(None),
        };
        Ok(self.variable(ty, fields.name()?).map(|variable| Variable { location, ..variable }))
    }

    fn global(&mut self, record: Record<'_>) -> Reading<()> {
        let Some(variable) = self.fixed(record)?.filter(|it| !it.name.is_empty()) else { return Ok(()) };
        let (holder, name) = split_name(&variable.name);
        let class = holder.and_then(|holder| self.types.classes.get(holder).copied());
        let (within, member) = self.membership(class, holder, name, None)?;
        match variable.location {
            Some(Held::Symbol { name: ref symbol, offset: 0 }) if let Some(id) = self.object.find(symbol) => {
                let name = (name != &**symbol).then(|| name.into());
                if self.describe(id, Description { name, within, member, ty: Some(variable.ty), ..Default::default() })
                {
                    return Ok(());
                }
            }
            Some(Held::Constant(value)) if let Some((class, member)) = within.zip(member) => {
                let Object { types, layouts, .. } = &mut *self.object;
                if let Some(member) = types[class.index()].members_mut().and_then(|all| all.get_mut(member as usize)) {
                    member.value = Some(layouts.get(member.ty).wrapped(value));
                }
                return Ok(());
            }
            _ => {}
        }
        let global = Variable { name: name.into(), within: self.namespace(holder)?, ..variable.clone() };
        let mut alone = Description { variables: vec![global], ..Description::default() };
        self.keep_sound(&mut alone);
        self.object.units[0].variables.append(&mut alone.variables);
        Ok(())
    }

    /// Returns whether the symbol had no description, and can have this one.
    fn describe(&mut self, id: SymbolId, description: Description) -> bool {
        let symbol = self.object.symbol(id);
        let is_sound = symbol.place.filter(|_| symbol.description.is_none()).is_some_and(|place| {
            check::description(self.object, symbol, &self.object.sections[place.section], &description).is_ok()
        });
        if is_sound {
            self.object.symbol_mut(id).description = Some(Box::new(description));
        }
        is_sound
    }

    /// A member of a class that the object does not define is put in a namespace of the class's name.
    fn membership(
        &mut self,
        class: Option<TypeId>,
        holder: Option<&str>,
        name: &str,
        method: Option<u32>,
    ) -> Reading<(Option<TypeId>, Option<u32>)> {
        match class.and_then(|class| self.types.members.get(&(class, name.into(), method))) {
            Some(&member) => Ok((class, Some(member))),
            None => Ok((self.namespace(holder)?, None)),
        }
    }

    fn function(&mut self, id: u32) -> Reading<Function> {
        let record = self.types.record(id).filter(|record| matches!(record.kind, LF_FUNC_ID | LF_MFUNC_ID));
        let Some(record) = record else { return Ok(Function::default()) };
        let mut fields = Fields::of(record);
        let (scope, ty, name) = (fields.u32()?, fields.u32()?, fields.name()?);
        let holder = match self.types.record(scope).and_then(Record::tag) {
            Some(tag) => String::from_utf8_lossy(tag.name).into(),
            None => self.types.string(scope)?,
        };
        self.spend(name.len() + holder.len())?;
        let (class, holder) = (self.type_of(scope), Some(&holder[..]).filter(|holder| !holder.is_empty()));
        let (within, member) = self.membership(class, holder, &name, Some(ty))?;
        Ok(Function { name, within, member, ty: self.type_of(ty) })
    }

    /// What a function returns, and whether it is variadic.
    fn signature(&self, function: &Function) -> (Option<TypeId>, bool) {
        match function.ty.map(|ty| &self.object.types[ty.index()].shape) {
            Some(&Shape::Function { returns, variadic, .. }) => (returns, variadic),
            _ => (None, false),
        }
    }

    fn procedure(&mut self, record: Record<'_>, contents: &[Record<'_>]) -> Reading<()> {
        let mut fields = Fields::of(record);
        let (function, address) = (self.function(fields.skip(24)?.u32()?)?, fields.address()?);
        // Only the procedure's own name has a template's arguments.
        let whole = fields.skip(1)?.name()?;
        let name = if function.within.is_some() { split_name(&whole).1 } else { &whole };
        let found = self.places.function_at(address).filter(|&(_, offset)| offset == 0);
        let Some((id, _)) = found.filter(|&(id, _)| self.object.symbol(id).kind == SymbolKind::Function) else {
            self.omitted.debug("functions that no symbol stands for alone", 1);
            return Ok(());
        };
        let (symbol, (returns, variadic)) = (self.object.symbol(id), self.signature(&function));
        let name = (name != symbol.name && !name.is_empty()).then(|| name.into());
        let procedure = Procedure { address, size: symbol.size().try_into().unwrap_or(0), frame_flags: 0 };
        let scopes = self.contents(contents, procedure)?;
        let Function { within, member, ty, .. } = function;
        let prototyped = ty.is_some() && returns.is_none();
        let mut description =
            Description { name, within, member, returns, variadic, prototyped, ..self.nested(scopes)? };
        self.keep_sound(&mut description);
        let is_described = self.describe(id, description);
        self.omitted.debug("functions that no symbol stands for alone", (!is_described).into());
        Ok(())
    }

    /// Reads the records within a procedure, whose scopes are known to end.
    fn contents(&mut self, records: &[Record<'_>], mut procedure: Procedure) -> Reading<Scopes> {
        let whole = Claim { parent: 0, is_inlined: false, code: Vec::from_iter(Some(0..procedure.size)) };
        let (mut scopes, mut open) = (Scopes { claims: vec![whole], records: vec![ScopeRecord::default()] }, 0);
        for group in records.chunk_by(|_, next| is_range(next.kind)) {
            let (record, mut fields) = (group[0], Fields::of(group[0]));
            let variable = match record.kind {
                kind if opens_scope(kind) => {
                    let (code, inlined) = self.scope(record, procedure).map_err(in_symbol(record))?;
                    scopes.claims.push(Claim { parent: open, is_inlined: inlined.is_some(), code });
                    open = scopes.records.len();
                    scopes.records.push(ScopeRecord { inlined, ..ScopeRecord::default() });
                    continue;
                }
                kind if closes_scope(kind) => {
                    open = scopes.claims[open].parent;
                    continue;
                }
                S_FRAMEPROC => {
                    procedure.frame_flags = fields.skip(22)?.u32()?;
                    continue;
                }
                S_LABEL32 => {
                    let (offset, name) = (procedure.offset(fields.address()?), fields.skip(1)?.name()?);
                    scopes.records[open].labels.extend((!name.is_empty()).then_some(Label { name, offset }));
                    continue;
                }
                _ => self.local(group, procedure).map_err(in_symbol(record))?,
            };
            let has_parameters = open == 0 || scopes.claims[open].is_inlined;
            scopes.records[open]
                .variables
                .extend(variable.map(|it| Variable { parameter: it.parameter && has_parameters, ..it }));
        }
        Ok(scopes)
    }

    /// A variable's record, with its def ranges. `None` for any other.
    fn local(&mut self, group: &[Record<'_>], procedure: Procedure) -> Reading<Option<Variable>> {
        let mut fields = Fields::of(group[0]);
        match group[0].kind {
            S_LOCAL => {
                let (ty, flags) = (fields.u32()?, fields.u16()?);
                let Some(mut variable) = self.variable(ty, fields.name()?) else { return Ok(None) };
                variable.parameter = flags & IS_PARAMETER != 0;
                self.locate(&mut variable, &group[1..], procedure)?;
                Ok(Some(variable))
            }
            S_REGREL32 => {
                let (offset, ty) = (fields.u32()? as i32, fields.u32()?);
                let location = self.in_memory(fields.u16()?, offset);
                Ok(self.variable(ty, fields.name()?).map(|variable| Variable { location, ..variable }))
            }
            S_UDT => self.typedef(fields).map(|()| None),
            _ => self.fixed(group[0]),
        }
    }

    /// A scope's code, and its call if it is an inlined one. The call's rows cover those of its caller.
    fn scope(&mut self, record: Record<'_>, procedure: Procedure) -> Reading<(Code, Option<Box<Inlined>>)> {
        let mut fields = Fields::of(record);
        let first = fields.skip(8)?.u32()?;
        if record.kind == S_BLOCK32 {
            let start = fields.address()?;
            let code = procedure.offset(start)..procedure.offset(start + u64::from(first));
            return Ok((Code::from_iter(Some(code).filter(|code| !code.is_empty())), None));
        }
        let is_site = matches!(record.kind, S_INLINESITE | S_INLINESITE2);
        let Some(declared) = self.rows.inlinee(first).filter(|_| is_site) else { return Ok((Code::new(), None)) };
        let rows = annotated(fields.skip(if record.kind == S_INLINESITE2 { 4 } else { 0 })?.0, declared)?;
        let address = |offset: u32| procedure.address + u64::from(offset);
        let called =
            rows.iter().find(|(code, _)| !code.is_empty()).and_then(|(code, _)| self.rows.at(address(code.start)));
        rows.iter().for_each(|(code, source)| self.rows.cover(address(code.start)..address(code.end), *source));
        let (called, declared) = (self.rows.position(called.unwrap_or(declared))?, self.rows.position(declared)?);
        self.spend(called.file.len() + declared.file.len())?;
        let function = self.function(first)?;
        let ((returns, _), Function { name, within, member, .. }) = (self.signature(&function), function);
        let name = if name.is_empty() { "<unknown>".into() } else { name };
        let code =
            rows.into_iter().map(|(code, _)| code.start..code.end.min(procedure.size)).filter(|it| !it.is_empty());
        Ok((
            code.collect(),
            Some(Box::new(Inlined { name, linkage_name: None, within, member, returns, declared, called })),
        ))
    }

    /// A description that has only the function's variables, labels and scopes.
    fn nested(&mut self, Scopes { claims, mut records }: Scopes) -> Reading<Description> {
        // clang lists inlined calls beside the blocks, so each call moves into the innermost block that has its code.
        let (mut blocks, mut children) = (vec![Vec::new(); claims.len()], vec![Vec::new(); claims.len()]);
        (1..claims.len()).filter(|&it| !claims[it].is_inlined).for_each(|it| blocks[claims[it].parent].push(it));
        for (index, claim) in claims.iter().enumerate().skip(1) {
            let hull = claim.code.first().zip(claim.code.last()).filter(|_| claim.is_inlined);
            let mut parent = claim.parent;
            while let Some((first, last)) = hull {
                self.spend(1 + blocks[parent].len())?;
                let holds = |&&block: &&usize| {
                    claims[block].code.iter().any(|it| it.start <= first.start && last.end <= it.end)
                };
                let Some(&block) = blocks[parent].iter().find(holds) else { break };
                parent = block;
            }
            children[parent].push(index);
        }
        let (mut ordered, mut scopes, mut stack) = (Vec::new(), Vec::new(), vec![(0, 0, 0_usize)]);
        while let Some((index, parent, depth)) = stack.pop() {
            stack.extend(children[index].iter().rev().map(|&child| (child, ordered.len(), depth + 1)));
            ordered.push(Claim { parent, is_inlined: claims[index].is_inlined, code: claims[index].code.clone() });
            scopes.push(ScopeRecord { depth: depth.saturating_sub(1), ..std::mem::take(&mut records[index]) });
        }
        scopes
            .iter_mut()
            .zip(nest(&ordered, &|steps| self.spend(steps))?)
            .for_each(|(scope, code)| scope.ranges = code);
        let ScopeRecord { variables, labels, .. } = scopes.remove(0);
        scopes.retain(|scope| !scope.ranges.is_empty());
        Ok(Description { variables, labels, scopes, ..Description::default() })
    }
}
