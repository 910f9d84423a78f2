//! Archives, in the dialects of GNU, BSD and Windows.

use super::field::{Layout, NAME, OFFSET, SIZE, Style, layouts};
use super::model::{Part, Reading, Span, Table};

layouts! {
    MAGIC { _magic: Bytes(8) }
    MEMBER {
        _name: Padded(16, b' '), date: Padded(12, b' '), owner: Padded(6, b' '), group: Padded(6, b' '),
        mode: Padded(8, b' '), _size: Padded(10, b' '), _end: Bytes(2),
    }
    LONG_NAME { name: Rest }
    COUNT { _count: Word }
    GNU_SYMBOL { member_offset: Word => Hex }
    BSD_SYMBOL { _name: Word, member_offset: Word => Hex }
    WINDOWS_SYMBOL { member_number: U16 }
}

/// Reads the members' headers and the indexes, and gives the name and the contents of each member.
pub fn read<'a>(part: &mut Part<'a>) -> Reading<Vec<(&'a [u8], Span<'a>)>> {
    let mut rest = part.span;
    let is_thin = part.single("_header", &mut rest, MAGIC)?.bytes("_magic") == b"!<thin>\n";
    let (mut entries, mut long_names) = (part.table("entries", b""), Span::default());
    let (mut members, mut indexes, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
    while !rest.is_empty() {
        let offset = rest.at - part.span.at;
        let header = entries.start()?.note(OFFSET, offset).read(&mut rest, MEMBER)?;
        let field = header.bytes("_name");
        let size = decimal(header.bytes("_size")).filter(|_| header.bytes("_end") == b"`\n");
        let size = size.ok_or_else(|| entries.fault(format!("there is no member's header at offset {offset:#x}")))?;
        // A thin archive stores only its symbol index and long names, not its members' contents.
        let is_table = field.starts_with(b"/") && !field.get(1).is_some_and(u8::is_ascii_digit);
        let stored = if is_thin && !is_table { 0 } else { size };
        let mut contents = entries.note(SIZE, size).take(&mut rest, stored)?;
        rest = rest.from(stored % 2);
        offsets.push(offset);
        match name(&mut entries, field, long_names, &mut contents)? {
            b"//" => long_names = contents,
            name if is_table || name.starts_with(b"__.SYMDEF") => indexes.push((name, contents)),
            name => members.push((name, contents)),
        }
    }
    part.add([entries]);
    for (position, (name, contents)) in indexes.into_iter().enumerate() {
        let table = index(part, name, position, contents, &offsets)?;
        part.add([table]);
    }
    Ok(members)
}

fn decimal(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.trim().parse().ok()
}

fn name<'a>(entries: &mut Table<'a>, field: &'a [u8], long: Span<'a>, contents: &mut Span<'a>) -> Reading<&'a [u8]> {
    let trimmed = |span: Span<'a>, ends: &[u8]| {
        let name = span.bytes.split(|byte| ends.contains(byte)).next().unwrap_or_default();
        span.upto(name.strip_suffix(b"/").unwrap_or(name).len() as u64)
    };
    if let Some(size) = field.strip_prefix(b"#1/").and_then(decimal) {
        let name = entries.take(contents, size)?;
        return entries.text(trimmed(name, b"\0"), LONG_NAME);
    }
    // In a thin archive, a colon or a slash may follow the offset.
    let digits = field.strip_prefix(b"/").and_then(|rest| rest.split(|byte| !byte.is_ascii_digit()).next());
    if let Some(offset) = digits.and_then(decimal) {
        entries.claim(long, offset, 1)?;
        return entries.text(trimmed(long.from(offset), b"\0\n"), LONG_NAME);
    }
    let name = if field.starts_with(b"/") { field } else { field.strip_suffix(b"/").unwrap_or(field) };
    entries.note(NAME, name);
    Ok(name)
}

/// Reads a symbol index. `position` is its place among the archive's indexes, and `offsets` holds the members' offsets.
fn index<'a>(
    part: &mut Part<'a>,
    name: &'a [u8],
    position: usize,
    mut rest: Span<'a>,
    offsets: &[u64],
) -> Reading<Table<'a>> {
    let is_bsd = name.starts_with(b"__.SYMDEF");
    let is_gnu = matches!(name, b"/" | b"/SYM64/") && position == 0;
    let wide = name == b"/SYM64/" || name.starts_with(b"__.SYMDEF_64");
    part.style = Style { big_endian: is_gnu, wide, machine: 0 };
    let word = if wide { 8 } else { 4 };
    // Windows has a second `/` index, hidden here since it repeats the first, and for Arm64EC a
    // third with its own symbols.
    let (kind, layout, size): (_, Layout, u64) = match name {
        _ if is_bsd => ("symbols", BSD_SYMBOL, 1),
        _ if is_gnu => ("symbols", GNU_SYMBOL, word),
        b"/" => ("_symbols", WINDOWS_SYMBOL, 2),
        b"/<ECSYMBOLS>/" => ("symbols", WINDOWS_SYMBOL, 2),
        _ => return Ok(part.table("_symbols", name)),
    };
    let (mut counts, mut symbols) = (part.table("_index", name), part.table(kind, name));
    if name == b"/" && !is_gnu {
        for _ in 0..counts.start()?.next(&mut rest, COUNT)? {
            counts.record(&mut rest, GNU_SYMBOL)?;
        }
    }
    let count = counts.start()?.next(&mut rest, COUNT)?;
    let mut records = counts.take(&mut rest, count.saturating_mul(size))?;
    if is_bsd {
        counts.read(&mut rest, COUNT)?;
    }
    while !records.is_empty() {
        let [name, member] = symbols.record(&mut records, layout)?.numbers(["_name", "member_offset"]);
        if (is_bsd || is_gnu) && offsets.binary_search(&member).is_err() {
            return Err(symbols.fault(format!("there is no member at offset {member:#x}")));
        }
        let mut own = rest.from(name);
        symbols.read(if is_bsd { &mut own } else { &mut rest }, NAME)?;
    }
    part.add([counts]);
    Ok(symbols)
}
