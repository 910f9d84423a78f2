//! The entries of functions and variables, and of the scopes within functions.

use std::sync::LazyLock;

use gimli::constants::{self as dw, DwAt};

use super::entries::{Expression, Later, Value};
use super::{ThreadLocals, Writer};
use crate::model::object::ids::SymbolId;
use crate::model::object::scope::{Description, ScopeRecord, Variable};
use crate::model::object::symbol::{Binding, Symbol, SymbolKind};

/// The file and line that declare a symbol: as stated, or else those of its first code.
pub fn declaration(symbol: &Symbol) -> Option<(&str, u32)> {
    if let Some(stated) = symbol.description.as_ref().and_then(|description| description.declared.as_ref()) {
        return Some((&stated.file, stated.line));
    }
    let firsts = symbol.lines.iter().filter_map(|lines| Some((&*lines.file, lines.rows.first()?)));
    firsts.min_by_key(|(_, row)| row.offset).map(|(file, row)| (file, row.line))
}

/// Stands for the description of a function that has only lines.
static UNDESCRIBED: LazyLock<Description> = LazyLock::new(Description::default);

type Attribute<'a> = (DwAt, Value<'a>);

impl<'a> Writer<'a, '_> {
    /// Writes the entry of a function or a variable. Given `DW_AT_linkage_name`, gdb and lldb hide the source name,
    /// even if they cannot demangle. So the symbol goes in `DW_AT_description`, and debuggers find it in the symbol
    /// table.
    pub(super) fn definition(&mut self, id: SymbolId) {
        let symbol = self.object.symbol(id);
        let description = symbol.description.as_deref().unwrap_or_else(|| &UNDESCRIBED);
        let source_name = description.name.as_deref().filter(|&name| name != symbol.name);
        let (file, line) = declaration(symbol).map_or((0, 0), |(file, line)| (self.program.file(file), line));
        let naming = |source_name: Option<&'a str>, is_external: bool| {
            [
                (dw::DW_AT_name, source_name.map_or(Value::Text(&symbol.name), Value::SourceName)),
                (dw::DW_AT_description, source_name.map_or(Value::Absent, |_| Value::Text(&symbol.name))),
                (dw::DW_AT_external, Value::flag(is_external)),
                (dw::DW_AT_decl_file, Value::counted(file)),
                (dw::DW_AT_decl_line, Value::counted(line)),
            ]
        };
        let is_external = symbol.binding != Binding::Local;
        let location = match symbol.kind {
            SymbolKind::Function => return self.function(id, description, naming(source_name, is_external), file),
            SymbolKind::Data => Some(Expression::Global(id)),
            SymbolKind::ThreadLocal => match self.conventions.thread_locals {
                ThreadLocals::Unlocated => None,
                ThreadLocals::Offset(size) => Some(Expression::ThreadLocal(id, size)),
                ThreadLocals::FromGlobal(base) => Some(Expression::FromGlobal(id, base)),
            },
        };
        let ty = self.entries.type_of(description.ty);
        let location = (dw::DW_AT_location, location.map_or(Value::Absent, Value::Expression));
        // A variable gets an entry under each of its names, since a bare symbol has no type. The source name's entry is
        // not external, or gdb would show another image's variable of that name in its place.
        for naming in [naming(None, is_external)].into_iter().chain(source_name.map(|name| naming(Some(name), false))) {
            self.entries.leaf(dw::DW_TAG_variable, [&naming[..], &[ty, location]].concat().as_slice());
        }
    }

    fn function(&mut self, id: SymbolId, description: &'a Description, naming: [Attribute<'_>; 5], file: u32) {
        let symbol = self.object.symbol(id);
        self.program.add_function(id, symbol);
        let Description { returns, prototyped, variadic, variables, scopes, .. } = description;
        let [name, symbol_name, external, decl_file, decl_line] = naming;
        let frame_base = symbol.frame.as_ref().map_or(Value::Absent, |_| Value::Expression(Expression::Cfa));
        let attributes = [
            name,
            symbol_name,
            external,
            decl_file,
            decl_line,
            (dw::DW_AT_prototyped, Value::flag(*prototyped || returns.is_some())),
            self.entries.type_of(*returns),
            (dw::DW_AT_low_pc, Value::Address(id, 0)),
            (dw::DW_AT_high_pc, Value::Length(symbol.size() as u32)),
            (dw::DW_AT_frame_base, frame_base),
        ];
        let has_children = *variadic || !variables.is_empty() || !scopes.is_empty();
        self.entries.entry(dw::DW_TAG_subprogram, has_children, &attributes);
        if has_children {
            self.variables(id, variables, *variadic, file);
            self.scopes(id, scopes, file);
            self.entries.end(true);
        }
    }

    /// Parameters come first, where readers of prototypes look for them.
    fn variables(&mut self, function: SymbolId, variables: &[Variable], variadic: bool, file: u32) {
        variables.iter().filter(|each| each.parameter).for_each(|each| self.variable(function, each, file));
        if variadic {
            self.entries.leaf(dw::DW_TAG_unspecified_parameters, &[]);
        }
        variables.iter().filter(|each| !each.parameter).for_each(|each| self.variable(function, each, file));
    }

    fn variable(&mut self, function: SymbolId, variable: &Variable, file: u32) {
        let size = self.object.layouts.get(variable.ty).size().unwrap_or(0);
        let location = match variable.location {
            Some(location) => Value::Expression(Expression::Location(location, size)),
            None if variable.locations.is_empty() => Value::Absent,
            None => self.lists.locations(function, &variable.locations, size),
        };
        let attributes = [
            (dw::DW_AT_name, if variable.name.is_empty() { Value::Absent } else { Value::SourceName(&variable.name) }),
            (dw::DW_AT_decl_file, Value::counted(if variable.line == 0 { 0 } else { file })),
            (dw::DW_AT_decl_line, Value::counted(variable.line)),
            self.entries.type_of(Some(variable.ty)),
            (dw::DW_AT_location, location),
        ];
        let tag = if variable.parameter { dw::DW_TAG_formal_parameter } else { dw::DW_TAG_variable };
        self.entries.leaf(tag, &attributes);
    }

    fn scopes(&mut self, function: SymbolId, scopes: &'a [ScopeRecord], file: u32) {
        // For each scope that is open, the file of the function that its code comes from.
        let mut open = Vec::new();
        for (index, scope) in scopes.iter().enumerate() {
            let next_depth = scopes.get(index + 1).map_or(0, |next| next.depth);
            let has_children = next_depth > scope.depth || !scope.variables.is_empty();
            let own_file = scope.inlined.as_ref().map(|call| self.program.file(&call.declared.file));
            let file = own_file.or(open.last().copied()).unwrap_or(file);
            self.scope(function, scope, has_children);
            self.variables(function, &scope.variables, false, file);
            if has_children {
                open.push(file);
            }
            open.drain(next_depth..).for_each(|_| self.entries.end(true));
        }
    }

    fn scope(&mut self, function: SymbolId, scope: &'a ScopeRecord, has_children: bool) {
        let [start, extent] = match &scope.ranges[..] {
            [only] => [
                (dw::DW_AT_low_pc, Value::Address(function, only.start)),
                (dw::DW_AT_high_pc, Value::Length(only.end - only.start)),
            ],
            several => [
                (dw::DW_AT_low_pc, Value::Absent),
                (dw::DW_AT_ranges, self.lists.ranges(several.iter().map(|range| (function, range.clone())))),
            ],
        };
        let Some(call) = &scope.inlined else {
            return self.entries.entry(dw::DW_TAG_lexical_block, has_children, &[start, extent]);
        };
        let origin = Later::Inlined(self.inlined.insert_full((&call.name, &call.declared)).0);
        let attributes = [
            (dw::DW_AT_abstract_origin, Value::Entry(origin)),
            start,
            extent,
            (dw::DW_AT_call_file, Value::counted(self.program.file(&call.called.file))),
            (dw::DW_AT_call_line, Value::counted(call.called.line)),
            (dw::DW_AT_call_column, Value::counted(call.called.column)),
        ];
        self.entries.entry(dw::DW_TAG_inlined_subroutine, has_children, &attributes);
    }

    /// Writes the abstract instance that all inlined calls of one function refer to.
    pub(super) fn inlined_function(&mut self, index: usize) {
        let (name, declared) = self.inlined[index];
        let attributes = [
            (dw::DW_AT_name, Value::SourceName(name)),
            (dw::DW_AT_decl_file, Value::counted(self.program.file(&declared.file))),
            (dw::DW_AT_decl_line, Value::counted(declared.line)),
            (dw::DW_AT_inline, Value::Number(dw::DW_INL_inlined.0.into())),
        ];
        self.entries.leaf(dw::DW_TAG_subprogram, &attributes);
    }
}
