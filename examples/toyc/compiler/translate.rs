//! From a function's syntax to Cranelift's instructions. Every variable lives on the stack, where a debugger finds it.

use std::ops::Range;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{FuncId, Module};
use downhaul::TypeId;

use super::syntax::{Block, Function, Place, Problem, Statement, Value};
use super::{Meaning, Program};

/// What is needed, beside the code, to describe a function.
pub struct Notes<'a> {
    pub parameters: Vec<Local<'a>>,
    pub body: Region<'a>,
}

/// A block of the source, with what it declares and the blocks within it.
pub struct Region<'a> {
    pub span: Range<usize>,
    pub locals: Vec<Local<'a>>,
    pub within: Vec<Region<'a>>,
}

#[derive(Clone, Copy)]
pub struct Local<'a> {
    pub at: usize,
    pub name: &'a str,
    pub ty: TypeId,
    pub slot: ir::StackSlot,
    fields: Option<&'a [&'a str]>,
}

pub fn function<'a>(program: &Program<'a>, function: &Function<'a>) -> Result<(ir::Function, Notes<'a>), Problem> {
    let mut code = ir::Function::with_name_signature(Default::default(), program.signature(function.parameters.len()));
    let mut context = FunctionBuilderContext::new();
    let builder = FunctionBuilder::new(&mut code, &mut context);
    let mut translator = Translator { program, builder, visible: Vec::new(), at: function.at };

    let entry = translator.builder.create_block();
    translator.builder.append_block_params_for_function_params(entry);
    translator.builder.switch_to_block(entry);
    translator.locate(function.at);
    for (index, name) in function.parameters.iter().enumerate() {
        translator.declare(name, program.int, None, translator.builder.block_params(entry)[index]);
    }
    let body = translator.block(&function.body)?;
    translator.locate(function.body.span.end - 1);
    translator.statement(&Statement::Return(Value::Number(0)), &mut Vec::new())?;

    let Translator { mut builder, visible: parameters, .. } = translator;
    builder.ins().trap(ir::TrapCode::unwrap_user(1));
    builder.seal_all_blocks();
    builder.finalize(program.module.target_config());
    Ok((code, Notes { parameters, body }))
}

struct Translator<'a, 'b> {
    program: &'b Program<'a>,
    builder: FunctionBuilder<'b>,
    /// The innermost last.
    visible: Vec<Local<'a>>,
    /// Where the current statement starts.
    at: usize,
}

impl<'a> Translator<'a, '_> {
    fn locate(&mut self, at: usize) {
        self.at = at;
        self.builder.set_srcloc(ir::SourceLoc::new(at as u32));
    }

    fn problem(&self, message: String) -> Problem {
        Problem(self.at, message)
    }

    fn block(&mut self, block: &Block<'a>) -> Result<Region<'a>, Problem> {
        let (outer, mut within) = (self.visible.len(), Vec::new());
        for (at, statement) in &block.statements {
            self.locate(*at);
            self.statement(statement, &mut within)?;
        }
        Ok(Region { span: block.span.clone(), locals: self.visible.split_off(outer), within })
    }

    fn statement(&mut self, statement: &Statement<'a>, regions: &mut Vec<Region<'a>>) -> Result<(), Problem> {
        match statement {
            Statement::Var(name, value) => {
                let value = self.value(value)?;
                self.declare(name, self.program.int, None, value);
            }
            Statement::VarStruct(name, ty) => {
                let known = self.program.structs.get(ty);
                let &(ty, fields) = known.ok_or_else(|| self.problem(format!("no struct is named {ty}")))?;
                let zero = self.builder.ins().iconst(I64, 0);
                self.declare(name, ty, Some(fields), zero);
            }
            Statement::Assign(place, value) => {
                let (value, address) = (self.value(value)?, self.address(place)?);
                self.builder.ins().store(MemFlagsData::trusted(), value, address, 0);
            }
            Statement::Evaluate(value) => _ = self.value(value)?,
            Statement::Return(value) => {
                let (value, unreachable) = (self.value(value)?, self.builder.create_block());
                self.builder.ins().return_(&[value]);
                self.builder.switch_to_block(unreachable);
            }
            Statement::While(condition, body) => {
                let [head, start, done] = [(); 3].map(|()| self.builder.create_block());
                self.jump(head, head);
                self.branch(condition, start, done)?;
                regions.push(self.block(body)?);
                self.jump(head, done);
            }
            Statement::If(condition, then, otherwise) => {
                let [yes, no, done] = [(); 3].map(|()| self.builder.create_block());
                self.branch(condition, yes, no)?;
                regions.push(self.block(then)?);
                self.jump(done, no);
                regions.extend(otherwise.as_ref().map(|block| self.block(block)).transpose()?);
                self.jump(done, done);
            }
        }
        Ok(())
    }

    /// Ends the current block with a jump, and goes on in `next`.
    fn jump(&mut self, to: ir::Block, next: ir::Block) {
        self.builder.ins().jump(to, &[]);
        self.builder.switch_to_block(next);
    }

    fn branch(&mut self, condition: &Value<'a>, yes: ir::Block, no: ir::Block) -> Result<(), Problem> {
        let condition = self.value(condition)?;
        self.builder.ins().brif(condition, yes, &[], no, &[]);
        self.builder.switch_to_block(yes);
        Ok(())
    }

    /// Adds a variable, each word of which starts as `value`.
    fn declare(&mut self, name: &'a str, ty: TypeId, fields: Option<&'a [&'a str]>, value: ir::Value) {
        let words = fields.map_or(1, <[_]>::len) as u32;
        let slot =
            self.builder.create_sized_stack_slot(ir::StackSlotData::new(ir::StackSlotKind::ExplicitSlot, 8 * words, 3));
        for word in 0..words as i32 {
            let address = self.builder.ins().stack_addr(I64, slot, 8 * word);
            self.builder.ins().store(MemFlagsData::trusted(), value, address, 0);
        }
        self.visible.push(Local { at: self.at, name, ty, slot, fields });
    }

    fn value(&mut self, value: &Value<'a>) -> Result<ir::Value, Problem> {
        Ok(match value {
            Value::Number(number) => self.builder.ins().iconst(I64, *number),
            Value::Read(place) => {
                let address = self.address(place)?;
                self.builder.ins().load(I64, MemFlagsData::trusted(), address, 0)
            }
            Value::Call(name, arguments) => match self.program.names.get(name) {
                Some(&Meaning::Function(callee, count)) if count == arguments.len() => {
                    let arguments = arguments.iter().map(|each| self.value(each)).collect::<Result<Vec<_>, _>>()?;
                    self.call(callee, &arguments)
                }
                _ => return Err(self.problem(format!("no function {name} takes {} arguments", arguments.len()))),
            },
            Value::Binary(operator, operands) => {
                let (left, right) = (self.value(&operands[0])?, self.value(&operands[1])?);
                self.binary(operator, left, right)
            }
        })
    }

    fn binary(&mut self, operator: &str, left: ir::Value, right: ir::Value) -> ir::Value {
        let comparison = match operator {
            "+" => return self.builder.ins().iadd(left, right),
            "-" => return self.builder.ins().isub(left, right),
            "*" => return self.builder.ins().imul(left, right),
            "/" => return self.builder.ins().sdiv(left, right),
            "%" => return self.builder.ins().srem(left, right),
            "==" => IntCC::Equal,
            "!=" => IntCC::NotEqual,
            "<" => IntCC::SignedLessThan,
            "<=" => IntCC::SignedLessThanOrEqual,
            ">" => IntCC::SignedGreaterThan,
            _ => IntCC::SignedGreaterThanOrEqual,
        };
        let truth = self.builder.ins().icmp(comparison, left, right);
        self.builder.ins().uextend(I64, truth)
    }

    fn address(&mut self, &Place { name, field }: &Place<'a>) -> Result<ir::Value, Problem> {
        if let Some(local) = self.visible.iter().rev().find(|local| local.name == name) {
            let word = match (local.fields, field) {
                (None, None) => Some(0),
                (Some(fields), Some(field)) => fields.iter().position(|&known| known == field),
                _ => None,
            };
            let word = word.ok_or_else(|| self.problem(format!("{name} has no such field, or needs one")))?;
            return Ok(self.builder.ins().stack_addr(I64, local.slot, 8 * word as i32));
        }
        match (self.program.names.get(name), field) {
            (Some(&Meaning::Thread(accessor)), None) => Ok(self.call(accessor, &[])),
            (Some(&Meaning::Global(data)), None) => {
                let global = self.program.module.declare_data_in_func(data, self.builder.func);
                Ok(self.builder.ins().symbol_value(I64, global))
            }
            _ => Err(self.problem(format!("there is no such variable as {name}"))),
        }
    }

    /// A plain call serves for imports too, since the link adds any PLT entry or thunk.
    fn call(&mut self, callee: FuncId, arguments: &[ir::Value]) -> ir::Value {
        let name = ir::UserExternalName::new(0, callee.as_u32());
        let name = ir::ExternalName::User(self.builder.func.declare_imported_user_function(name));
        let signature = self.builder.import_signature(self.program.signature(arguments.len()));
        let function =
            self.builder.import_function(ir::ExtFuncData { name, signature, colocated: true, patchable: false });
        let call = self.builder.ins().call(function, arguments);
        self.builder.inst_results(call)[0]
    }
}
