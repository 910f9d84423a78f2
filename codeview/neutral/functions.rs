//! The symbols of a function: a procedure for each of its parts, with the blocks and the inlined calls within that.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::Writer;
use super::lines::{self, Source};
use super::output::Output;
use super::places::Places;
use super::scopes::{self, Kind, Node};
use super::types::Function;
use super::variables::{Local, Procedure};
use crate::codeview::annotations;
use crate::codeview::kinds::*;
use crate::codeview::record::Put;
use crate::model::error::{Error, Result, problem};
use crate::model::object::body::Body;
use crate::model::object::frame::{State, Step};
use crate::model::object::ids::{SymbolId, TypeId};
use crate::model::object::kept::declaration;
use crate::model::object::register::{Machine, Register};
use crate::model::object::scope::{Description, Inlined};
use crate::model::object::source::Marks;
use crate::model::object::symbol::{Binding, Symbol};

/// Stands for the description of a function that has only lines.
static UNDESCRIBED: LazyLock<Description> = LazyLock::new(Description::default);

/// A procedure's flag which says that def ranges locate its variables.
const CV_PFLAG_OPTDBGINFO: u8 = 0x80;

enum Visit {
    Open(usize),
    /// The kind of the symbol that ends a scope.
    Close(u16),
}

impl<'a> Writer<'a> {
    pub(super) fn function(&mut self, id: SymbolId) -> Result<()> {
        let (object, symbol, body) = (self.object, self.object.symbol(id), Body::of(self.object, id));
        let description = symbol.description.as_deref().unwrap_or_else(|| &UNDESCRIBED);
        let Description { within, member, returns, variadic, ref variables, ref scopes, .. } = *description;
        if body.whole().end >= annotations::LIMIT && scopes.iter().any(|scope| scope.inlined.is_some()) {
            let problem = problem!("CodeView has no inlined calls in a function of 512 MiB", "split it");
            return Err(Error::limit(symbol.error(problem).problem()));
        }
        let declared = declaration(symbol).map_or_else(Source::default, |(file, line)| Source::new(file, line, 0));
        let nodes = scopes::nodes(&body, scopes, &lines::innermost(object, &body), declared);
        let locals = [variables].into_iter().chain(scopes.iter().map(|scope| &scope.variables));
        let locals: Vec<_> = locals.map(|variables| Local::all(variables)).collect();
        let mut labels = HashMap::<_, Vec<_>>::default();
        for label in description.labels.iter().chain(scopes.iter().flat_map(|scope| &scope.labels)) {
            let (part, offset) = body.start(label.offset);
            labels.entry(part).or_default().push((&label.name, offset));
        }
        let places = Places::new(object, &description.frame_base);
        for (node, (part, code)) in body.parts().iter().cloned().enumerate() {
            let (own, mut symbols, parameters) = (object.symbol(part), Output::default(), parameters(&locals[0]));
            // A part goes by its symbol, or a breakpoint on the function would stop there too.
            let function = match part == id {
                true => Function {
                    name: description.name.as_ref().unwrap_or(&own.name),
                    within,
                    member,
                    returns,
                    parameters,
                    variadic,
                },
                false => Function { name: &own.name, within: None, member: None, returns, parameters, variadic },
            };
            self.heading(part, &function, &mut symbols);
            let lines = lines::table(part, &code, &nodes[node].rows, &mut self.files);
            let procedure =
                Procedure { object, symbol: part, code, places, find_cfa: self.find_cfa, cfa: Default::default() };
            self.variables(&procedure, &nodes[node], &locals, &mut symbols);
            for &(name, offset) in labels.get(&part).into_iter().flatten() {
                symbols.record(S_LABEL32, |out| out.address(part, offset).u8(0).name(name));
            }
            self.scopes(&procedure, &nodes, node, &locals, &mut symbols);
            symbols.record(S_PROC_ID_END, |out| out);
            let section = self.section_of(part);
            section.subsection(DEBUG_S_SYMBOLS, &symbols);
            section.subsection(DEBUG_S_LINES, &lines);
        }
        Ok(())
    }

    /// Opens a procedure. The link fills in its first three fields, which tie it to other symbols.
    fn heading(&mut self, id: SymbolId, function: &Function<'_>, out: &mut Output) {
        let (symbol, machine) = (self.object.symbol(id), Machine::of(self.object.arch()));
        let (index, name) = (self.types.function(function), self.types.names.qualified(function.within, function.name));
        let (start, end) = past_prologue(symbol);
        out.record(if symbol.binding == Binding::Local { S_LPROC32_ID } else { S_GPROC32_ID }, |out| {
            out.put(&[0; 12]).u32(symbol.size() as u32).u32(start).u32(end).u32(index);
            out.address(id, 0).u8(CV_PFLAG_OPTDBGINFO).name(&name)
        });
        let steps = symbol.frame.iter().flat_map(|frame| &frame.prologue);
        let state = steps.fold(State::at_entry(machine), State::after);
        // The register from which locals count, and that for parameters: 1 is the stack pointer, 2 the frame pointer.
        let base = if matches!(state.base, Some((Register::RBP | Register::X29, _))) { 2 } else { 1 };
        let size = (state.depth - i64::from(machine.call_depth)) as u32;
        out.record(S_FRAMEPROC, |out| out.u32(size).put(&[0; 18]).u32(base << 14 | base << 16));
    }

    fn variables(
        &mut self,
        procedure: &Procedure<'_, '_>,
        node: &Node<'_>,
        locals: &[Vec<Local<'_>>],
        out: &mut Output,
    ) {
        let mut namesakes = HashMap::<_, usize>::default();
        if node.scopes.len() > 1 {
            let all = node.scopes.iter().flat_map(|(scope, _)| &locals[*scope]);
            all.for_each(|local| *namesakes.entry(&local.variable.name).or_default() += 1);
        }
        for (scope, code) in &node.scopes {
            for local in &locals[*scope] {
                let owns_name = namesakes.get(&local.variable.name).is_none_or(|&count| count == 1);
                procedure.local(local, code, owns_name, &mut self.types, out);
            }
        }
    }

    /// Writes all that lies within the node `root`. Scopes nest to any depth, so this keeps a stack of its own.
    fn scopes(
        &mut self,
        procedure: &Procedure<'_, '_>,
        nodes: &[Node<'a>],
        root: usize,
        locals: &[Vec<Local<'_>>],
        out: &mut Output,
    ) {
        let children = |node: usize| {
            let mut children = nodes[node].children.clone();
            children.sort_by_key(|&child| nodes[child].scopes[0].1[0].start);
            children.into_iter().rev().map(Visit::Open)
        };
        let mut stack: Vec<_> = children(root).collect();
        while let Some(visit) = stack.pop() {
            let index = match visit {
                Visit::Open(index) => index,
                Visit::Close(kind) => {
                    out.record(kind, |out| out);
                    continue;
                }
            };
            let (node, (scope, code)) = (&nodes[index], &nodes[index].scopes[0]);
            if let Kind::Site(call) = node.kind {
                let (function, declared) = self.inlinee(call, parameters(&locals[*scope]));
                let annotations = lines::annotations(&node.rows, procedure.code.start, declared, &mut self.files);
                out.record(S_INLINESITE, |out| out.put(&[0; 8]).u32(function).put(&annotations));
                stack.push(Visit::Close(S_INLINESITE_END));
            } else {
                let (start, size) = (code[0].start - procedure.code.start, code[0].end - code[0].start);
                out.record(S_BLOCK32, |out| out.put(&[0; 8]).u32(size).address(procedure.symbol, start).name(""));
                stack.push(Visit::Close(S_END));
            }
            self.variables(procedure, node, locals, out);
            stack.extend(children(index));
        }
    }

    /// The id of an inlined function, and the file and the line from which its calls' annotations count.
    fn inlinee(&mut self, call: &'a Inlined, parameters: Vec<TypeId>) -> (u32, (u32, u32)) {
        let Inlined { ref name, within, member, returns, ref declared, .. } = *call;
        let id = self.types.function(&Function { name, within, member, returns, parameters, variadic: false });
        let Source { file, line, .. } = Source::of(declared);
        (id, *self.inlinees.entry(id).or_insert_with(|| (self.files.number(file), line)))
    }
}

fn parameters(locals: &[Local<'_>]) -> Vec<TypeId> {
    locals.iter().map(|local| local.variable).take_while(|it| it.parameter).map(|it| it.ty).collect()
}

/// Where a function's prologue ends, and where its last epilogue starts.
fn past_prologue(symbol: &Symbol) -> (u32, u32) {
    let rows = || symbol.lines.iter().flat_map(|lines| &lines.rows);
    let marked = |mark| rows().filter(move |row| row.marks.contains(mark)).map(|row| row.offset);
    let (frame, last) = (symbol.frame.as_deref(), (symbol.size() as u32).saturating_sub(1));
    let start = marked(Marks::PROLOGUE_END).min().or_else(|| frame?.prologue.last().map(Step::end)).unwrap_or(0);
    let end = marked(Marks::EPILOGUE_BEGIN).max().or_else(|| Some(frame?.epilogues.last()?.start)).unwrap_or(last);
    (start.min(last), end.clamp(start.min(last), last))
}
