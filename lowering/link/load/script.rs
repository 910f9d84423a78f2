//! The linker scripts that stand in for libraries, such as glibc's `libc.so`.

use std::path::PathBuf;

use crate::lowering::plan::{Group, Input, Mode, Source};
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::text::{Class, Scanner, Syntax, Token, decode_paths};

const SYNTAX: Syntax = Syntax {
    marks: &["(", ")", "{", "}", ",", ";"],
    joiners: &[],
    quotes: &['"'],
    line_comment: '#',
    block_comments: true,
};

/// Commands that decide where things lie.
const PLACING: &[&str] = &["SECTIONS", "MEMORY", "PHDRS", "REGION_ALIAS", "INSERT", "OVERWRITE_SECTIONS"];

/// The formats that hold only bytes, and not an object or an image.
const RAW_FORMATS: &[&str] = &["binary", "ihex", "srec", "symbolsrec", "tekhex", "verilog"];

/// The other unsupported commands, each with advice on what to use instead.
const REPLACED: &[(&[&str], &str)] = &[
    (&["ENTRY"], "use --entry"),
    (&["VERSION"], "use --version-script"),
    (&["OUTPUT"], "use -o"),
    (&["INCLUDE", "STARTUP"], "name the file as an input"),
    (&["PROVIDE", "PROVIDE_HIDDEN", "HIDDEN"], "use --defsym"),
    (&["ASSERT", "NOCROSSREFS", "NOCROSSREFS_TO", "LD_FEATURE"], "remove it"),
    (&["FORCE_COMMON_ALLOCATION", "INHIBIT_COMMON_ALLOCATION", "FORCE_GROUP_ALLOCATION"], "remove it"),
];

#[derive(Debug, Default)]
pub struct Script {
    pub inputs: Vec<Input>,
    pub search_dirs: Vec<PathBuf>,
    pub undefined: Vec<String>,
}

/// Parses an input that is no object, archive or library as a linker script. The script's inputs inherit `mode`.
pub fn parse(bytes: &[u8], file: &str, mut mode: Mode) -> Result<Script> {
    let foreign =
        || Error::input(file, problem!("not an object, archive or script for this target", "check it, or rebuild it"));
    let (text, path) = decode_paths(bytes);
    if text.contains('\0') {
        return Err(foreign());
    }
    let mut scanner = Scanner::new(&text, file, &SYNTAX).map_err(|_| foreign())?;
    let mut script = Script::default();
    let mut is_script = false;
    while !scanner.at_end() {
        let command = scanner.take().map_err(|error| if is_script { error } else { foreign() })?;
        if !script.command(command, &mut scanner, &mut mode)? {
            return Err(if is_script { scanner.unexpected(command, "a command such as GROUP") } else { foreign() });
        }
        is_script = true;
    }
    for input in &mut script.inputs {
        match &mut input.source {
            Source::File(name) => *name = path(&name.to_string_lossy()).into(),
            Source::Library(name) => *name = path(&name.to_string_lossy()),
            _ => {}
        }
    }
    script.search_dirs.iter_mut().for_each(|folder| *folder = path(&folder.to_string_lossy()).into());
    Ok(script)
}

impl Script {
    /// Parses one command. Returns false if the word is no command that GNU ld has.
    fn command(&mut self, command: Token<'_>, scanner: &mut Scanner<'_>, mode: &mut Mode) -> Result<bool> {
        match command.text {
            ";" => {}
            "GROUP" if mode.group == Group::None => self.inputs(scanner, &mut Mode { group: Group::Opens, ..*mode })?,
            "GROUP" | "INPUT" => self.inputs(scanner, mode)?,
            "SEARCH_DIR" => self.search_dirs.extend(words(scanner)?.into_iter().map(PathBuf::from)),
            "EXTERN" => self.undefined.extend(words(scanner)?.into_iter().map(String::from)),
            // These can be ignored, since each input is checked against the target anyway.
            "OUTPUT_FORMAT" | "OUTPUT_ARCH" | "TARGET" => {
                if let Some(format) = words(scanner)?.into_iter().find(|word| RAW_FORMATS.contains(word)) {
                    let message = Problem::new(format!("{}({format}) is not supported", command.text), "use objcopy");
                    return Err(scanner.unsupported(command.line, message));
                }
            }
            _ => return refusal(command, scanner).map_or(Ok(false), Err),
        }
        Ok(true)
    }

    fn inputs(&mut self, scanner: &mut Scanner<'_>, mode: &mut Mode) -> Result<()> {
        scanner.expect("(")?;
        let mut depth = 1_usize;
        while depth > 0 {
            if scanner.eat(")")? {
                depth -= 1;
            } else if scanner.eat("AS_NEEDED")? {
                scanner.expect("(")?;
                depth += 1;
            } else if !scanner.eat(",")? {
                let name = scanner.name("a file's name or `)`")?;
                let source = match name.text.strip_prefix("-l") {
                    Some(library) if name.class == Class::Word => Source::Library(library.into()),
                    _ => Source::File(name.text.into()),
                };
                let (as_needed, group) = (mode.as_needed || depth > 1, mode.group.take_turn());
                self.inputs.push(Input { source, mode: Mode { as_needed, group, ..*mode } });
            }
        }
        Ok(())
    }
}

/// Parses a list of names in parentheses, such as `(a b, c)`.
fn words<'t>(scanner: &mut Scanner<'t>) -> Result<Vec<&'t str>> {
    scanner.expect("(")?;
    let mut words = Vec::new();
    while !scanner.eat(")")? {
        words.push(scanner.name("a name or `)`")?.text);
        scanner.eat(",")?;
    }
    Ok(words)
}

/// The error for a command that GNU ld has and downhaul has not.
fn refusal(command: Token<'_>, scanner: &mut Scanner<'_>) -> Option<Error> {
    let rest: Vec<_> = std::iter::from_fn(|| scanner.take().ok().filter(|token| token.class != Class::End)).collect();
    let assigns = command.text.contains('=') || rest.first().is_some_and(|next| next.text.starts_with('='));
    let assignment = (assigns && rest.iter().any(|token| token.is(";"))).then_some(("an assignment", "use --defsym"));
    let replaced = REPLACED.iter().find(|(names, _)| names.contains(&command.text)).map(|row| (command.text, row.1));
    let places = |token: &Token<'_>| PLACING.contains(&token.text);
    let refuse = |line, (what, way_out)| {
        scanner.unsupported(line, problem!("{what} in a linker script is not supported", "{way_out}"))
    };
    let other = replaced.or(assignment);
    // A full script often opens with `ENTRY` or an assignment. A later `SECTIONS` or the like is reported instead, as
    // the greater obstacle.
    match Some(command).filter(places).or(other.and(rest.iter().copied().find(places))) {
        Some(placing) => Some(refuse(placing.line, (placing.text, "place sections with `downhaul link --layout`"))),
        None => other.map(|other| refuse(command.line, other)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::{assert_refused, jumble, resaved, seeded};

    fn script(text: &str) -> Result<Script> {
        parse(text.as_bytes(), "libx.so", Mode { static_only: true, ..Mode::default() })
    }

    #[test]
    fn a_stand_in_for_a_library_lists_its_inputs() {
        let text = "/* GNU ld script\n */\nOUTPUT_FORMAT(\"elf64-x86-64\", a, b)\nSEARCH_DIR(\"=/opt/lib\");\n\
                    GROUP ( /lib/libc.so.6  AS_NEEDED ( ld.so, -lm ) \"my lib.a\" )\nINPUT(-l:x.a) EXTERN(f g)\n";
        for script in [script(text).unwrap(), script(&resaved(text)).unwrap()] {
            let inputs = script.inputs.iter().map(|input| format!("{:?} {}", input.source, input.mode.as_needed));
            assert_eq!(
                inputs.collect::<Vec<_>>().join(", "),
                r#"File("/lib/libc.so.6") false, File("ld.so") true, Library("m") true, "#.to_owned()
                    + r#"File("my lib.a") false, Library(":x.a") false"#
            );
            assert!(script.inputs.iter().all(|input| input.mode.static_only));
            assert_eq!(
                (script.search_dirs, script.undefined),
                (vec!["=/opt/lib".into()], vec!["f".into(), "g".into()])
            );
        }
    }

    #[test]
    fn a_script_that_places_sections_points_to_layouts() {
        for text in ["SECTIONS { }", "ENTRY(go)\nMEMORY { }", "OUTPUT_ARCH(x) top = 0x1000;\nSECTIONS{}"] {
            assert_refused(script(text), 2, &["libx.so:", "--layout"]);
        }
        assert_refused(script("a = b;"), 2, &["libx.so:1", "--defsym"]);
        assert_refused(script("INPUT(a)\nVERSION { }"), 2, &["libx.so:2", "--version-script"]);
    }

    #[test]
    fn anything_else_is_not_an_input() {
        for text in ["int main() { return 0; }", "\x7fELF\0\0", "\"open", "key = value", "<html>"] {
            assert_refused(script(text), 1, &["libx.so: not an object, archive or script"]);
        }
        assert_refused(script("GROUP(a\nb"), 1, &["libx.so:2", "file ends"]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_gives_inputs_or_names_the_file(
            text in jumble(&["GROUP(", "AS_NEEDED(", "EXTERN(", "(", ")", ")", "a", "-l", "é", ",", ";", "=", "\"", "/*"])
        ) {
            match script(&text) {
                Ok(script) => prop_assert!(script.inputs.iter().all(|input| input.mode.static_only)),
                Err(error) => prop_assert!(error.to_string().starts_with("libx.so:")),
            }
        }
    }
}
