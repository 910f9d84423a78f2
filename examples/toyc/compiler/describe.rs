//! Tells downhaul what Cranelift made: relocations, lines and variables.

use std::ops::Range;

use cranelift_codegen::binemit::Reloc as Kind;
use cranelift_codegen::entity::EntityRef;
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::{CompiledCode, FinalizedMachReloc, FinalizedRelocTarget};
use downhaul::{Definition, Line, Location, Reloc, Scope, SymbolId, TypeId, Variable};

use super::frame::{FRAME_RECORD, frame};
use super::syntax::Function;
use super::translate::{Local, Notes, Region};
use super::{Program, Result};

pub fn definition(
    program: &Program<'_>,
    function: &Function<'_>,
    notes: &Notes<'_>,
    code: &CompiledCode,
) -> Result<Definition> {
    let describer = Describer { program, code, statements: statements(function, code) };
    let mut definition = Definition::function(function.name, code.code_buffer())
        .align(code.buffer.alignment.max(16).into())
        .frame(frame(program.target.arch(), &code.buffer.unwind_info)?)
        .lines(program.file, describer.lines())
        .returns(program.int);
    for each in code.buffer.relocs() {
        let (kind, symbol, addend) = relocation(each, code.buffer.relocs(), &notes.symbols)?;
        definition = definition.relocation(each.offset, kind, symbol, addend);
    }
    let parameters = notes.parameters.iter().map(|each| describer.variable(Variable::parameter, each));
    let locals = notes.body.locals.iter().map(|each| describer.variable(Variable::local, each));
    definition = parameters.chain(locals).fold(definition, Definition::variable);
    definition =
        notes.body.within.iter().filter_map(|region| describer.scope(region)).fold(definition, Definition::scope);
    Ok(if function.exported { definition.export() } else { definition })
}

fn relocation(
    this: &FinalizedMachReloc,
    all: &[FinalizedMachReloc],
    symbols: &[SymbolId],
) -> Result<(Reloc, SymbolId, i64)> {
    let symbol = match this.target {
        FinalizedRelocTarget::ExternalName(ExternalName::User(name)) => symbols[name.index()],
        // RISC-V names the `auipc` that an instruction completes, where downhaul takes the symbol again.
        FinalizedRelocTarget::Func(offset) if this.kind == Kind::RiscvPCRelLo12I => {
            let first = all.iter().find(|first| first.offset == offset).ok_or("a relocation completes none")?;
            let (kind, symbol, addend) = relocation(first, all, symbols)?;
            return Ok((
                if kind == Reloc::GotPage { Reloc::GotOffsetLoad } else { Reloc::PageOffsetAdd },
                symbol,
                addend,
            ));
        }
        ref other => return Err(format!("toyc cannot refer to {other:?}").into()),
    };
    // Cranelift's addends on x86-64 hold the distance to the instruction's end, and downhaul's do not.
    let (kind, bias) = match this.kind {
        Kind::Abs8 => (Reloc::Abs64, 0),
        Kind::X86CallPCRel4 | Kind::X86CallPLTRel4 => (Reloc::Call, 4),
        Kind::X86PCRel4 => (Reloc::Pc32, 4),
        Kind::X86GOTPCRel4 => (Reloc::GotLoad, 4),
        Kind::Arm64Call | Kind::RiscvCallPlt => (Reloc::Call, 0),
        Kind::Aarch64AdrPrelPgHi21 | Kind::RiscvPCRelHi20 => (Reloc::Page, 0),
        Kind::Aarch64AddAbsLo12Nc => (Reloc::PageOffsetAdd, 0),
        Kind::Aarch64AdrGotPage21 | Kind::RiscvGotHi20 => (Reloc::GotPage, 0),
        Kind::Aarch64Ld64GotLo12Nc => (Reloc::GotOffsetLoad, 0),
        other => return Err(format!("toyc has no use for the relocation {other}").into()),
    };
    Ok((kind, symbol, this.addend + bias))
}

/// The code in runs, each with the byte of the source at which its statement starts.
fn statements(function: &Function<'_>, code: &CompiledCode) -> Vec<(Range<u32>, usize)> {
    let located = code.buffer.get_srclocs_sorted().iter().filter(|each| !each.loc.is_default());
    let mut starts = vec![(0, function.at)];
    starts.extend(located.map(|each| (each.start, each.loc.bits() as usize)));
    starts.dedup_by_key(|&mut (_, at)| at);
    let ends = starts.iter().skip(1).map(|&(start, _)| start).chain([code.buffer.total_size()]);
    starts.iter().zip(ends).map(|(&(start, at), end)| (start..end, at)).filter(|(code, _)| !code.is_empty()).collect()
}

struct Describer<'a> {
    program: &'a Program<'a>,
    code: &'a CompiledCode,
    statements: Vec<(Range<u32>, usize)>,
}

impl Describer<'_> {
    /// The first run builds the frame and stores the parameters.
    fn lines(&self) -> impl Iterator<Item = Line> {
        self.statements.iter().enumerate().map(|(index, (code, at))| {
            let (line, column) = self.program.position(*at);
            let row = Line::new(code.start, line).column(column);
            if index == 1 { row.prologue_end() } else { row }
        })
    }

    fn variable(&self, new: fn(String, TypeId) -> Variable, local: &Local<'_>) -> Variable {
        let variable = new(local.name.into(), local.ty).line(self.program.position(local.at).0);
        let Some(layout) = self.code.buffer.frame_layout() else { return variable };
        let below_frame_pointer = layout.frame_to_fp_offset - layout.stackslots[local.slot].offset;
        variable.at(Location::Cfa(-FRAME_RECORD - below_frame_pointer as i32))
    }

    /// A block that is never reached has no code, and so no scope.
    fn scope(&self, region: &Region<'_>) -> Option<Scope> {
        let inside = self.statements.iter().filter(|(_, at)| region.span.contains(at));
        let mut code = inside.map(|(code, _)| code.clone()).peekable();
        code.peek()?;
        let locals = region.locals.iter().map(|each| self.variable(Variable::local, each));
        let scope = locals.fold(Scope::block(code), Scope::variable);
        Some(region.within.iter().filter_map(|region| self.scope(region)).fold(scope, Scope::scope))
    }
}
