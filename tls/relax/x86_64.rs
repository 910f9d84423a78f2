//! Relaxes the x86-64 psABI's access sequences. Each function returns `None` if the code is not the sequence it
//! expects.

use crate::model::field::{Around, Rewrite};
use crate::tls::policy::Model;

/// `mov %fs:0, %rax`
const LOAD_THREAD_POINTER: &[u8] = &[0x64, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0];
/// `lea x@tpoff(%rax), %rax`
const ADD_CONSTANT: &[u8] = &[0x48, 0x8d, 0x80, 0, 0, 0, 0];
/// `add x@gottpoff(%rip), %rax`
const ADD_GOT_ENTRY: &[u8] = &[0x48, 0x03, 0x05, 0, 0, 0, 0];
const NOP3: &[u8] = &[0x0f, 0x1f, 0];
const NOP4: &[u8] = &[0x0f, 0x1f, 0x40, 0];
const NOP6: &[u8] = &[0x66, 0x0f, 0x1f, 0x44, 0, 0];

const MOV: u8 = 0x8b;
const LEA: u8 = 0x8d;
const ADD: u8 = 0x03;
const MOV_IMMEDIATE: u8 = 0xc7;
const ADD_IMMEDIATE: u8 = 0x81;

/// `lea x@tlsgd(%rip), %rdi` and a call to `__tls_get_addr`: direct, through the GOT, or by the large code model.
pub fn general_dynamic(code: Around<'_>, to: Model) -> Option<Rewrite> {
    let add = if to == Model::LocalExec { ADD_CONSTANT } else { ADD_GOT_ENTRY };
    match (code.before, code.after.get(4..)?) {
        ([.., 0x66, 0x48, 0x8d, 0x3d], [0x66, 0x66, 0x48, 0xe8, ..] | [0x66, 0x48, 0xff, 0x15, ..])
        | ([.., 0x66, 0x48, 0x8d, 0x3d], [0x66, 0x48, 0x67, 0xe8, ..]) => {
            Some(Rewrite::new(-4, &[LOAD_THREAD_POINTER, add]).with_field_at(8))
        }
        ([.., 0x48, 0x8d, 0x3d], call) if is_far_call(call) => {
            Some(Rewrite::new(-3, &[LOAD_THREAD_POINTER, add, NOP6]).with_field_at(9))
        }
        _ => None,
    }
}

/// `lea x@tlsld(%rip), %rdi` and a call to `__tls_get_addr`, in any of its forms. Once this is relaxed, the variables'
/// offsets count from the thread pointer.
pub fn local_dynamic(code: Around<'_>) -> Option<Rewrite> {
    code.before.ends_with(&[0x48, 0x8d, 0x3d]).then_some(())?;
    match code.after.get(4..)? {
        [0xe8, ..] => Some(Rewrite::new(-3, &[LOAD_THREAD_POINTER, NOP3])),
        [0xff, 0x15, ..] | [0x67, 0xe8, ..] => Some(Rewrite::new(-3, &[LOAD_THREAD_POINTER, NOP4])),
        call if is_far_call(call) => Some(Rewrite::new(-3, &[LOAD_THREAD_POINTER, NOP6, NOP4, NOP3])),
        _ => None,
    }
}

/// `movabs $offset, %rax; add %base, %rax; call *%rax`
fn is_far_call(code: &[u8]) -> bool {
    matches!(code, [0x48, 0xb8, _, _, _, _, _, _, _, _, 0x48 | 0x4c, 0x01, _, 0xff, 0xd0, ..])
}

/// `mov x@gottpoff(%rip), %reg`, or the same with `add`.
pub fn initial_exec(code: Around<'_>) -> Option<Rewrite> {
    match *code.before {
        [.., prefix @ (0x48 | 0x4c), MOV, operands] => with_immediate(prefix, REX_R, MOV_IMMEDIATE, operands),
        [.., prefix @ (0x48 | 0x4c), ADD, operands] => with_immediate(prefix, REX_R, ADD_IMMEDIATE, operands),
        _ => None,
    }
}

/// `lea x@tlsdesc(%rip), %reg`. `extended` says that it has APX's REX2 prefix, and not REX.
pub fn descriptor_load(code: Around<'_>, to: Model, extended: bool) -> Option<Rewrite> {
    match (code.before, to) {
        ([.., LEA, _], Model::InitialExec) => Some(Rewrite::new(-2, &[&[MOV]])),
        (&[.., prefix, LEA, operands], _) => {
            with_immediate(prefix, if extended { REX2_R } else { REX_R }, MOV_IMMEDIATE, operands)
        }
        _ => None,
    }
}

/// `call *(%rax)`, which has nothing left to do once the load gives the offset itself.
pub fn descriptor_call(code: Around<'_>) -> Option<Rewrite> {
    code.after.starts_with(&[0xff, 0x10]).then(|| Rewrite::new(0, &[&[0x66, 0x90]]))
}

/// The bits of a REX or REX2 prefix that extend ModRM's `reg` operand. The bits that extend `r/m` are two places lower.
const REX_R: u8 = 0x04;
const REX2_R: u8 = 0x44;

/// Turns `op entry(%rip), %reg` into `op $value, %reg`, which names its register in the other operand.
fn with_immediate(prefix: u8, extension: u8, opcode: u8, operands: u8) -> Option<Rewrite> {
    let prefix = prefix & !(extension | extension >> 2) | (prefix & extension) >> 2;
    (operands & 0xc7 == 0x05).then(|| Rewrite::new(-3, &[&[prefix, opcode, 0xc0 | operands >> 3 & 7]]))
}
