//! Random structs and unions, compiled from their own header and from downhaul's, are the same bytes.

use downhaul::inspect::Interface;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::common::Scratch;
use crate::seeded;

const COUNT: usize = 300;

/// A member whose name is `@`.
fn member() -> impl Strategy<Value = String> {
    let integer = || prop::sample::select(&[("char", 8), ("short", 16), ("int", 32), ("long long", 64)][..]);
    let other = prop::sample::select(
        &["float @", "double @", "char @[3]", "short @[1]", "_Alignas(8) char @", "_Bool @ : 1"][..],
    );
    prop_oneof![
        3 => integer().prop_map(|(ty, _)| format!("{ty} @")),
        4 => (integer(), 0..64u32).prop_map(|((ty, bits), width)| format!("unsigned {ty} @ : {}", 1 + width % bits)),
        1 => (integer(), 0..12u32).prop_map(|((ty, _), width)| format!("{ty} : {}", width.saturating_sub(4))),
        2 => other.prop_map(str::to_owned),
    ]
}

/// The definitions, and variables that each set one member.
fn sources() -> (String, String) {
    let packing = prop::sample::select(&["", "", "", "__attribute__((packed))", "__attribute__((aligned(16)))"][..]);
    let record = (prop::bool::weighted(0.1), packing, prop::collection::vec(member(), 0..7));
    let records = prop::collection::vec(record, COUNT).new_tree(&mut TestRunner::new(seeded(1))).unwrap().current();
    let (mut header, mut probe) = (String::new(), "#include HEADER\n".to_owned());
    for (index, (is_union, packing, mut members)) in records.into_iter().enumerate() {
        members.insert(members.len() / 2, "char @".into());
        let body: String =
            members.iter().enumerate().map(|(at, member)| member.replace('@', &format!("m{at}")) + "; ").collect();
        let keyword = if is_union { "union" } else { "struct" };
        header += &format!("typedef {keyword} {packing} {{ {body}}} t{index};\nt{index} v{index};\n");
        probe += &format!("#ifndef LACKS_v{index}\nint size{index} = sizeof(t{index});\n");
        for (at, member) in members.iter().enumerate().filter(|(_, member)| member.contains('@')) {
            let value = if member.contains('[') { "{-1}" } else { "-1" };
            probe += &format!("struct {{ _Alignas(16) t{index} it; }} p{index}_{at} = {{{{.m{at} = {value}}}}};\n");
        }
        probe += "#endif\n";
    }
    (header, probe)
}

fn agrees(compiler: &str, objcopy: &str) {
    let (scratch, (header, probe)) = (Scratch::default(), sources());
    scratch.write("own.c", header);
    scratch.write("probe.c", probe);
    scratch.run(&format!("{compiler} -w -g -fPIC -shared -nostdlib own.c -o own.library 2>/dev/null"));
    let made = Interface::file(scratch.path("own.library")).header().unwrap();
    made.write_to(scratch.path("made.c")).unwrap();
    let lacks: Vec<_> =
        made.rows.iter().filter(|row| row.reason.is_some()).map(|row| format!("-DLACKS_{}", row.name)).collect();
    assert!(made.rows.len() >= COUNT && lacks.len() <= COUNT / 20, "{lacks:?}");
    for name in ["own", "made"] {
        scratch.run(&format!("{compiler} -w {} -DHEADER='\"{name}.c\"' -c probe.c", lacks.join(" ")));
        scratch.run(&format!("{objcopy} --dump-section .data={name}.data probe.o"));
    }
    assert!(scratch.read("own.data") == scratch.read("made.data"));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn by_this_machines_rules() {
    agrees("cc", "objcopy");
}

#[test]
#[ignore = "needs gcc for aarch64"]
fn by_the_rules_of_aarch64() {
    agrees("aarch64-linux-gnu-gcc", "aarch64-linux-gnu-objcopy");
}

#[test]
#[ignore = "needs MinGW"]
fn by_the_rules_of_windows() {
    agrees("x86_64-w64-mingw32-gcc", "x86_64-w64-mingw32-objcopy");
}
