//! The entries of functions and variables, and of what lies within functions.

use std::ops::Range;
use std::sync::LazyLock;

use gimli::constants as dw;

use super::Writer;
use super::entries::{Attribute, Value};
use super::expressions::Expression;
use super::references::Later;
use crate::model::object::body::Body;
use crate::model::object::call::DebugCall;
use crate::model::object::ids::{SymbolId, TypeId};
use crate::model::object::kept::declaration;
use crate::model::object::operation::Operation;
use crate::model::object::scope::{Description, Label, ScopeRecord, Variable};
use crate::model::object::storage::Held;
use crate::model::object::symbol::{Binding, SymbolKind};

/// Stands for the description of a function that has only lines.
static UNDESCRIBED: LazyLock<Description> = LazyLock::new(Description::default);

impl<'a> Writer<'a, '_> {
    /// Writes the entry of a function or a variable. Given `DW_AT_linkage_name`, gdb and lldb hide the source name,
    /// even if they cannot demangle. So unless the producer asks for that, the symbol goes in `DW_AT_description`, and
    /// debuggers find it in the symbol table.
    pub(super) fn definition(&mut self, id: SymbolId) {
        let symbol = self.object.symbol(id);
        let description = symbol.description.as_deref().unwrap_or_else(|| &UNDESCRIBED);
        let source_name = description.name.as_deref().filter(|&name| name != symbol.name);
        let linkage_name = description.linkage_name.as_deref();
        let (file, line) = declaration(symbol).map_or((0, 0), |(file, line)| (self.program.file(file), line));
        let mut specification = self.enter_holder(description.within, description.member);
        let is_cpp_function =
            symbol.kind == SymbolKind::Function && self.entries.language == dw::DW_LANG_C_plus_plus_14;
        if let Some(linkage_name) = linkage_name.filter(|_| is_cpp_function && !self.namespaces.is_empty()) {
            specification = self.declare_here(source_name.unwrap_or(&symbol.name), linkage_name);
        }
        let naming = |source_name: Option<&'a str>, is_external: bool| {
            let hides_symbol = source_name.is_some() && linkage_name.is_none();
            [
                (dw::DW_AT_name, source_name.map_or(Value::Text(&symbol.name), Value::SourceName)),
                (dw::DW_AT_description, if hides_symbol { Value::Text(&symbol.name) } else { Value::Absent }),
                (dw::DW_AT_linkage_name, linkage_name.map_or(Value::Absent, Value::Text)),
                specification,
                (dw::DW_AT_external, Value::flag(is_external)),
                (dw::DW_AT_decl_file, Value::counted(file)),
                (dw::DW_AT_decl_line, Value::counted(line)),
            ]
        };
        let is_external = symbol.binding != Binding::Local;
        if symbol.kind == SymbolKind::Function {
            return self.function(id, description, naming(source_name, is_external), file);
        }
        let is_located = self.entries.context.can_address(id);
        let location = if is_located { Value::Expression(Expression::Symbol(id)) } else { Value::Absent };
        let rest = [self.entries.type_of(description.ty), (dw::DW_AT_location, location)];
        let mut write =
            |naming: [Attribute<'a>; 7]| self.entries.leaf(dw::DW_TAG_variable, &[&naming[..], &rest].concat());
        if linkage_name.is_some() || description.within.is_some() {
            return write(naming(source_name, is_external));
        }
        // A variable gets an entry under each of its names, since a bare symbol has no type. The source name's entry is
        // not external, or gdb would show another image's variable of that name in its place.
        write(naming(None, is_external));
        source_name.into_iter().for_each(|name| write(naming(Some(name), false)));
    }

    /// Enters the namespace of a definition. A member is defined outside its type, and names its declaration there.
    fn enter_holder(&mut self, within: Option<TypeId>, member: Option<u32>) -> Attribute<'static> {
        self.enter(if member.is_some() { None } else { within });
        let declaration =
            within.zip(member).map(|(ty, index)| self.entries.reference(Later::Member(ty.index(), index)));
        (dw::DW_AT_specification, declaration.unwrap_or(Value::Absent))
    }

    /// Declares a function in the open namespace, and leaves that, so that the definition lies at the unit's top. gcc
    /// puts every C++ function there, and some tools look no deeper.
    fn declare_here(&mut self, name: &str, linkage_name: &str) -> Attribute<'static> {
        let declaration = Value::EarlierEntry(self.entries.info.position());
        let attributes = [
            (dw::DW_AT_name, Value::Text(name)),
            (dw::DW_AT_linkage_name, Value::Text(linkage_name)),
            (dw::DW_AT_declaration, Value::Present),
        ];
        self.entries.leaf(dw::DW_TAG_subprogram, &attributes);
        self.enter(None);
        (dw::DW_AT_specification, declaration)
    }

    fn function(&mut self, id: SymbolId, description: &'a Description, naming: [Attribute<'_>; 7], file: u32) {
        let (object, body) = (self.object, Body::of(self.object, id));
        for (part, _) in body.split(body.whole()) {
            self.program.add_function(part, object.symbol(part));
        }
        let Description { returns, variadic, generics, frame_base, variables, scopes, labels, calls, .. } = description;
        let context = &mut self.entries.context;
        (context.function, context.base_is_cfa) = (Some(id), frame_base.is_empty());
        let has_base =
            if frame_base.is_empty() { object.symbol(id).frame.is_some() } else { context.can_compute(frame_base) };
        let [name, symbol_name, linkage_name, specification, external, decl_file, decl_line] = naming;
        let [start, extent] = self.extent(&body, &[body.whole()]);
        let attributes = [
            linkage_name,
            name,
            symbol_name,
            specification,
            external,
            decl_file,
            decl_line,
            (dw::DW_AT_prototyped, Value::flag(description.prototyped || returns.is_some())),
            (dw::DW_AT_calling_convention, Value::convention(description.convention)),
            (dw::DW_AT_main_subprogram, Value::flag(description.main)),
            self.entries.type_of(*returns),
            start,
            extent,
            (
                dw::DW_AT_frame_base,
                if has_base { Value::Expression(Expression::FrameBase(frame_base)) } else { Value::Absent },
            ),
            // lldb reads no call of a function that lacks this.
            (dw::DW_AT_call_all_calls, Value::flag(!calls.is_empty())),
        ];
        let counts = [generics.len(), variables.len(), scopes.len(), labels.len(), calls.len()];
        let has_children = *variadic || counts != [0; 5];
        // gdb finds a callee by its entry only if its code is one range.
        if object.symbol(id).description.is_some() && description.parts.is_empty() {
            self.entries.place(Later::Function(id));
        }
        self.entries.entry(dw::DW_TAG_subprogram, has_children, &attributes);
        if has_children {
            self.variables(&body, variables, *variadic, file);
            self.generics(generics);
            self.labels(&body, labels);
            self.scopes(&body, scopes, file);
            calls.iter().for_each(|call| self.call(&body, call));
            self.entries.end(true);
        }
    }

    /// The attributes that give the code of a function or a scope.
    fn extent(&mut self, body: &Body, ranges: &[Range<u32>]) -> [Attribute<'static>; 2] {
        let all = || ranges.iter().flat_map(|range| body.split(range.clone()));
        let mut code = all();
        match (code.next(), code.next()) {
            (Some((part, only)), None) => [
                (dw::DW_AT_low_pc, Value::Address(part, only.start)),
                (dw::DW_AT_high_pc, Value::Length(only.end - only.start)),
            ],
            _ => [(dw::DW_AT_low_pc, Value::Absent), (dw::DW_AT_ranges, self.lists.ranges(all()))],
        }
    }

    /// Parameters come first, where readers of prototypes look for them.
    fn variables(&mut self, body: &Body, variables: &'a [Variable], variadic: bool, file: u32) {
        variables.iter().filter(|each| each.parameter).for_each(|each| self.local(body, each, file));
        if variadic {
            self.entries.leaf(dw::DW_TAG_unspecified_parameters, &[]);
        }
        variables.iter().filter(|each| !each.parameter).for_each(|each| self.local(body, each, file));
    }

    fn local(&mut self, body: &Body, variable: &'a Variable, file: u32) {
        let size = self.object.layouts.get(variable.ty).size().unwrap_or(0);
        let location = match &variable.locations[..] {
            [] => self.only_location(variable),
            stays => self.lists.locations(body, stays, size, &mut self.entries.context),
        };
        if let Some(id) = variable.id {
            self.entries.place(Later::Variable(self.entries.context.function, id));
            self.entries.place(Later::Variable(None, id));
        }
        self.variable(variable, file, location, false);
    }

    /// Writes a variable that is no definition. One that is stored in another object's symbol declares that.
    pub(super) fn global(&mut self, variable: &'a Variable) {
        self.enter(variable.within);
        let object = self.object;
        let is_foreign = |id| object.symbol(id).place.is_none() && !object.symbol(id).is_wasm_global();
        match &variable.location {
            Some(Held::Symbol { name, .. }) if object.find(name).is_some_and(is_foreign) => {
                let linkage_name = if **name == *variable.name { Value::Absent } else { Value::Text(name) };
                self.variable(variable, 0, linkage_name, true);
            }
            _ => self.variable(variable, 0, self.only_location(variable), false),
        }
    }

    fn only_location(&self, variable: &'a Variable) -> Value<'a> {
        let size = self.object.layouts.get(variable.ty).size().unwrap_or(0);
        let location = variable.location.as_ref().filter(|location| self.entries.context.can_locate(location));
        location.map_or(Value::Absent, |location| Value::Expression(Expression::Storage(location, size)))
    }

    /// `whereabouts` is a declaration's linkage name, and any other variable's location.
    fn variable(&mut self, variable: &'a Variable, file: u32, whereabouts: Value<'_>, is_declaration: bool) {
        let file = variable.file.as_deref().map_or(file, |own| self.program.file(own));
        let attributes = [
            (dw::DW_AT_name, if variable.name.is_empty() { Value::Absent } else { Value::SourceName(&variable.name) }),
            (dw::DW_AT_decl_file, Value::counted(if variable.line == 0 { 0 } else { file })),
            (dw::DW_AT_decl_line, Value::counted(variable.line)),
            self.entries.type_of(Some(variable.ty)),
            (dw::DW_AT_artificial, Value::flag(variable.artificial)),
            (dw::DW_AT_external, Value::flag(is_declaration)),
            (dw::DW_AT_declaration, Value::flag(is_declaration)),
            (if is_declaration { dw::DW_AT_linkage_name } else { dw::DW_AT_location }, whereabouts),
        ];
        let tag = if variable.parameter { dw::DW_TAG_formal_parameter } else { dw::DW_TAG_variable };
        self.entries.leaf(tag, &attributes);
    }

    fn labels(&mut self, body: &Body, labels: &[Label]) {
        for Label { name, offset } in labels {
            let (part, offset) = body.start(*offset);
            let attributes =
                [(dw::DW_AT_name, Value::SourceName(name)), (dw::DW_AT_low_pc, Value::Address(part, offset))];
            self.entries.leaf(dw::DW_TAG_label, &attributes);
        }
    }

    fn scopes(&mut self, body: &Body, scopes: &'a [ScopeRecord], file: u32) {
        // For each scope that is open, the file of the function that its code comes from.
        let mut open = Vec::new();
        for (index, scope) in scopes.iter().enumerate() {
            let next_depth = scopes.get(index + 1).map_or(0, |next| next.depth);
            let has_children = next_depth > scope.depth || !scope.variables.is_empty() || !scope.labels.is_empty();
            let own_file = scope.inlined.as_ref().map(|call| self.program.file(&call.declared.file));
            let file = own_file.or(open.last().copied()).unwrap_or(file);
            self.scope(body, scope, has_children);
            self.variables(body, &scope.variables, false, file);
            self.labels(body, &scope.labels);
            if has_children {
                open.push(file);
            }
            open.drain(next_depth..).for_each(|_| self.entries.end(true));
        }
    }

    fn scope(&mut self, body: &Body, scope: &'a ScopeRecord, has_children: bool) {
        let [start, extent] = self.extent(body, &scope.ranges);
        let Some(call) = scope.inlined.as_deref() else {
            return self.entries.entry(dw::DW_TAG_lexical_block, has_children, &[start, extent]);
        };
        let function =
            (&*call.name, call.linkage_name.as_deref(), call.within, call.member, call.returns, &call.declared);
        let known = self.inlined.entry(function);
        let origin = Later::Inlined(known.index());
        known.or_insert(call);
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
        let call = self.inlined[index];
        let attributes = [
            (dw::DW_AT_name, Value::SourceName(&call.name)),
            (dw::DW_AT_linkage_name, call.linkage_name.as_deref().map_or(Value::Absent, Value::Text)),
            self.enter_holder(call.within, call.member),
            (dw::DW_AT_decl_file, Value::counted(self.program.file(&call.declared.file))),
            (dw::DW_AT_decl_line, Value::counted(call.declared.line)),
            self.entries.type_of(call.returns),
            (dw::DW_AT_inline, Value::Number(dw::DW_INL_inlined.0.into())),
        ];
        self.entries.place(Later::Inlined(index));
        self.entries.leaf(dw::DW_TAG_subprogram, &attributes);
    }

    /// Calls are children of the function, whatever scope they are in, since lldb looks no deeper.
    fn call(&mut self, body: &Body, call: &'a DebugCall) {
        let address = |place: Option<(SymbolId, u32)>| place.map_or(Value::Absent, |(id, at)| Value::Address(id, at));
        let callee = call.callee.as_deref().map(|name| Value::Entry(Later::Callee(self.callees.insert_full(name).0)));
        let context = &self.entries.context;
        let computed = |operations: &'a [Operation]| {
            (!operations.is_empty() && context.can_compute(operations))
                .then_some(Value::Expression(Expression::Value(operations)))
        };
        let attributes = [
            (dw::DW_AT_call_return_pc, address(call.end.map(|end| body.end(end)))),
            (dw::DW_AT_call_pc, address(call.start.filter(|_| call.tail).map(|start| body.start(start)))),
            (dw::DW_AT_call_tail_call, Value::flag(call.tail)),
            (dw::DW_AT_call_origin, callee.unwrap_or(Value::Absent)),
            (dw::DW_AT_call_target, computed(&call.target).unwrap_or(Value::Absent)),
        ];
        let arguments: Vec<_> = call.arguments.iter().filter_map(|it| Some((it, computed(&it.value)?))).collect();
        self.entries.entry(dw::DW_TAG_call_site, !arguments.is_empty(), &attributes);
        for &(argument, value) in &arguments {
            let location = argument.location.as_ref().map(|it| Value::Expression(Expression::Storage(it, 0)));
            let omitted = argument.omitted.map(|number| Value::Entry(Later::OmittedArgument(number)));
            let attributes = [
                (dw::DW_AT_location, location.unwrap_or(Value::Absent)),
                (dw::DW_AT_call_parameter, omitted.unwrap_or(Value::Absent)),
                (dw::DW_AT_call_value, value),
            ];
            self.entries.leaf(dw::DW_TAG_call_site_parameter, &attributes);
        }
        self.entries.end(!arguments.is_empty());
    }

    /// A callee is its own entry if the unit has one. Otherwise it is a declaration, which debuggers look up by name.
    pub(super) fn callee(&mut self, index: usize) {
        let name = self.callees[index];
        if let Some(&offset) = self.object.find(name).and_then(|id| self.entries.placed.get(&Later::Function(id))) {
            self.entries.placed.insert(Later::Callee(index), offset);
            return;
        }
        let attributes = [
            (dw::DW_AT_name, Value::Text(name)),
            (dw::DW_AT_linkage_name, Value::Text(name)),
            (dw::DW_AT_external, Value::Present),
            (dw::DW_AT_declaration, Value::Present),
        ];
        self.loose_entry(Later::Callee(index), dw::DW_TAG_subprogram, &attributes);
    }

    /// gdb only compares the offsets of this entry that a call and its callee give.
    pub(super) fn omitted_argument(&mut self, number: u32) {
        self.enter(None);
        self.entries.entry(dw::DW_TAG_subprogram, true, &[(dw::DW_AT_declaration, Value::Present)]);
        self.entries.place(Later::OmittedArgument(number));
        self.entries.leaf(dw::DW_TAG_formal_parameter, &[]);
        self.entries.end(true);
    }
}
