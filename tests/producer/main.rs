//! Neutral objects through the public API.

#[path = "../common/mod.rs"]
pub mod common;
mod debugging;
mod exceptions;
mod exports;
mod folding;
mod lifting;
mod linkage;
mod macos;
mod misuse;
mod read_back;
mod running;
mod thread_locals;
mod values;
mod wasm;
mod windows;

use std::fmt::Debug;

use common::{Machine, Scratch};
use downhaul::{Definition, Frame, Link, Object, Register};

fn x86_object() -> Object {
    Object::new(Machine::X86_64.target())
}

/// `mov eax, VALUE; ret`
fn returning(name: &str, value: u8) -> Definition {
    Definition::function(name, [0xb8, value, 0, 0, 0, 0xc3]).frame(Frame::new())
}

/// `push rbx; call ...; pop rbx; ret`, whose call has its field at offset 2.
fn calling(name: &str) -> Definition {
    Definition::function(name, [0x53, 0xe8, 0, 0, 0, 0, 0x5b, 0xc3]).frame(Frame::new().push(1, Register::RBX))
}

fn words(instructions: &[u32]) -> Vec<u8> {
    instructions.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// A folder with `libtest.so`, and a program `main` that is compiled from `client` and uses it.
#[track_caller]
fn with_client(machine: &Machine, library: Link, client: &str) -> Scratch {
    let scratch = Scratch::default();
    library.output(scratch.path("libtest.so")).write().unwrap();
    scratch.write("main.c", format!("#include <stdio.h>\n{client}"));
    scratch.run(&format!("{} -g -pthread main.c libtest.so -Wl,-rpath,\"$PWD\" -o main", machine.compiler));
    scratch
}

/// What such a program prints.
#[track_caller]
fn prints(machine: &Machine, library: Link, client: &str) -> String {
    with_client(machine, library, client).run(&format!("{} ./main", machine.runner))
}

fn library(object: Object) -> Link {
    Link::shared("test").object(object)
}

#[track_caller]
fn assert_refused<T: Debug>(result: downhaul::Result<T>, parts: &[&str]) {
    assert_exits(1, result, parts);
}

#[track_caller]
fn assert_unsupported<T: Debug>(result: downhaul::Result<T>, parts: &[&str]) {
    assert_exits(2, result, parts);
}

#[track_caller]
fn assert_exits<T: Debug>(status: u8, result: downhaul::Result<T>, parts: &[&str]) {
    let error = result.expect_err("it should be refused");
    assert_eq!(error.exit_status(), status, "{error}");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "`{error}` should hold {parts:?}");
}
