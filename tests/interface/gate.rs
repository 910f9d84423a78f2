//! Public files, constants and the gate.

use downhaul::inspect::{Change, Gate, Interface, Part, Verdict};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::common::Scratch;
use crate::seeded;

/// A library whose one public file is `header`.
fn library(scratch: &Scratch, header: &str) -> Interface {
    scratch.write("public.h", header);
    scratch.write("lib.c", "#include \"public.h\"\nint run(void) { return 0; }");
    scratch.run("cc -g3 -w -fPIC -shared lib.c -o lib.so");
    Interface::bytes("lib.so", scratch.read("lib.so")).public("public.h")
}

#[test]
fn a_changed_constant_fails_until_it_is_accepted() {
    let scratch = Scratch::default();
    let [old, new] = ["#define KEY 32\n", "#define KEY (8 * 8)\n"].map(|header| library(&scratch, header));
    let delta = old.diff(&new).unwrap();
    let [only] = &delta.differences[..] else { panic!("{delta}") };
    assert_eq!((only.verdict, only.part, only.change), (Verdict::Breaking, Part::Constant, Change::Changed));
    assert_eq!(only.after, ["KEY = 64"]);
    assert_eq!(delta.check().unwrap_err().exit_status(), 1);

    let delta = old.diff_with(&new, &Gate::new().accept("K*").accept("stale")).unwrap();
    assert_eq!(delta.differences[0].verdict, Verdict::Accepted);
    assert!(delta.check().is_ok() && delta.warnings().len() == 1);
}

fn expression() -> impl Strategy<Value = String> {
    let leaves = ["0", "1", "7", "2u", "3L", "5ull", "0x7fffffff", "0xffffffff", "4294967296", "'a'", "sizeof(long)"];
    let unary = ["- ", "~", "!", "(char)", "(unsigned short)", "(unsigned)", "(long)", "(_Bool)"];
    let binary = ["+", "-", "*", "&", "|", "^", "<", ">=", "==", "&&", "||", "/ 3 +", "% 5u -", "<< 9 |", ">> 2 ^"];
    select(leaves.to_vec()).prop_map(String::from).prop_recursive(4, 16, 3, move |inner| {
        prop_oneof![
            (select(unary.to_vec()), inner.clone()).prop_map(|(operator, a)| format!("{operator}({a})")),
            (inner.clone(), select(binary.to_vec()), inner.clone()).prop_map(|(a, it, b)| format!("{a} {it} {b}")),
            (inner.clone(), inner.clone(), inner).prop_map(|(a, b, c)| format!("({a} ? {b} : SAME({c}))")),
        ]
    })
}

#[test]
fn a_macro_has_the_compilers_value_and_type() {
    let (scratch, mut runner, strategy) = (Scratch::default(), TestRunner::new(seeded(1)), expression());
    let (mut header, mut checks) = ("#define SAME(x) (x)\n".to_owned(), String::new());
    for number in 0..500 {
        let (name, it) = (format!("M{number}"), strategy.new_tree(&mut runner).unwrap().current());
        header += &format!("#define {name} {it}\n");
        checks += &format!("_Static_assert({name} == ({it}) && _Generic({name}, __typeof__(+({it})): 1), \"\");\n");
    }
    let made = library(&scratch, &header).header().unwrap().text;
    scratch.write("check.c", format!("{made}#define SAME(x) (x)\n{checks}"));
    scratch.run("cc -w -fsyntax-only check.c");
}

#[test]
fn a_macro_without_end_is_no_constant() {
    let mut header = format!("#define DEEP {}1{}\n#define TWICE0 1\n", "(".repeat(5000), ")".repeat(5000));
    header += &format!("#define SAME(x) x\n#define CALLS {}1{}\n", "SAME(".repeat(5000), ")".repeat(5000));
    header.extend((0..64).map(|n| format!("#define TWICE{} (TWICE{n} + TWICE{n})\n", n + 1)));
    let made = library(&Scratch::default(), &header).header().unwrap().text;
    assert!(made.contains("#define TWICE5 32\n"), "{made}");
    assert!(["DEEP", "CALLS", "TWICE64"].iter().all(|name| !made.contains(name)), "{made}");
}
