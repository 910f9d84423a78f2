//! Prints lines and frames for people, under the keys that they have in JSON.

use std::io::{self, Write};

use crate::inspection::dump::records::{Frame, Lines, Records};
use crate::model::names::printable;
use crate::model::object::frame::Step;
use crate::model::object::source::Marks;

pub fn write(records: &Records, out: &mut dyn Write) -> io::Result<()> {
    for Lines { function, file, rows } in &records.lines {
        writeln!(out, "\nlines of {} in {}", printable(function), printable(file))?;
        writeln!(out, "  offset    line  column")?;
        for row in rows {
            write!(out, "  {:6}  {:6}  {:6}", row.offset, row.line, row.column)?;
            let flags = [
                (!row.marks.contains(Marks::STATEMENT), "statement=false"),
                (row.marks.contains(Marks::PROLOGUE_END), "prologue_end"),
                (row.marks.contains(Marks::EPILOGUE_BEGIN), "epilogue_begin"),
            ];
            flags.into_iter().filter(|flag| flag.0).try_for_each(|(_, name)| write!(out, "  {name}"))?;
            writeln!(out)?;
        }
    }
    for Frame { table, function, prologue, epilogues, beyond } in &records.frames {
        writeln!(out, "\nframe of {} in {table}", printable(function))?;
        write_steps(prologue, out)?;
        for epilogue in epilogues {
            writeln!(out, "  epilogue from {} to {}", epilogue.start, epilogue.end)?;
            write_steps(&epilogue.steps, out)?;
        }
        beyond.iter().try_for_each(|what| writeln!(out, "  beyond neutral terms: {what}"))?;
    }
    Ok(())
}

fn write_steps(steps: &[Step], out: &mut dyn Write) -> io::Result<()> {
    for step in steps {
        let serde_json::Value::Object(mut fields) = serde_json::to_value(step)? else { continue };
        fields.remove("end");
        let op = fields.remove("op").unwrap_or_default();
        let mut fields = Vec::from_iter(fields);
        fields.sort_by_key(|(key, _)| !key.starts_with("register"));
        let rest: String = fields.iter().map(|(key, value)| format!(" {key}={value}")).collect();
        writeln!(out, "  {:6}  {}", step.end(), format!("{op}{rest}").replace('"', ""))?;
    }
    Ok(())
}
