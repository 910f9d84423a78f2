//! The personality's code for x86-64.

use super::Runtime;
use crate::model::object::frame::Frame;
use crate::model::object::register::Register;
use crate::model::target::Arch;

pub fn runtime() -> Runtime {
    let pushes = [(1, 3), (2, 5), (3, 6), (4, 7), (6, 12), (8, 13), (10, 14), (12, 15)].into_iter();
    let frame =
        pushes.fold(Frame::new(), |frame, (end, number)| frame.push(end, Register::general(Arch::X86_64, number)));
    let [find_pad, enter, leave] = [FIND_PAD, ENTER, LEAVE].map(Vec::from);
    Runtime { find_pad, frame: frame.grow(19, 552), calls: [0x6b, 0x7c, 0x81], enter, leave }
}

/// The language-specific handler. It always answers `ExceptionContinueSearch`, or ends the process.
#[rustfmt::skip]
const FIND_PAD: &[u8] = &[
    0x53,                                                 // push rbx
    0x55,                                                 // push rbp
    0x56,                                                 // push rsi
    0x57,                                                 // push rdi
    0x41, 0x54,                                           // push r12
    0x41, 0x55,                                           // push r13
    0x41, 0x56,                                           // push r14
    0x41, 0x57,                                           // push r15
    0x48, 0x81, 0xec, 0x28, 0x02, 0x00, 0x00,             // sub rsp, 552
    // Only an unwind that passes this frame matters: EXCEPTION_UNWINDING, and not EXCEPTION_TARGET_UNWIND.
    0x8b, 0x41, 0x04,                                     // mov eax, [rcx + 4]
    0x83, 0xe0, 0x22,                                     // and eax, 0x22
    0x83, 0xf8, 0x02,                                     // cmp eax, 2
    0x75, 0x6c,                                           // jne done
    // From the DISPATCHER_CONTEXT: the function's address, the call's offset, and the table.
    0x49, 0x8b, 0x41, 0x10,                               // mov rax, [r9 + 16]
    0x44, 0x8b, 0x20,                                     // mov r12d, [rax]
    0x4d, 0x03, 0x61, 0x08,                               // add r12, [r9 + 8]
    0x49, 0x8b, 0x01,                                     // mov rax, [r9]
    0x4c, 0x29, 0xe0,                                     // sub rax, r12
    0xff, 0xc8,                                           // dec eax
    0x49, 0x8b, 0x51, 0x38,                               // mov rdx, [r9 + 56]
    0x48, 0x83, 0xc2, 0x08,                               // next: add rdx, 8
    0x3b, 0x42, 0xf8,                                     // cmp eax, [rdx - 8]
    0x73, 0xf7,                                           // jae next
    0x8b, 0x42, 0xfc,                                     // mov eax, [rdx - 4]
    0x85, 0xc0,                                           // test eax, eax
    0x74, 0x45,                                           // je done
    0x83, 0xf8, 0xff,                                     // cmp eax, -1
    0x74, 0x2a,                                           // je fail
    0x49, 0x01, 0xc4,                                     // add r12, rax
    0x4d, 0x8b, 0x69, 0x28,                               // mov r13, [r9 + 40]
    0x0f, 0xae, 0x44, 0x24, 0x20,                         // fxsave [rsp + 32]
    // The copy also takes the return address of `enter`, and the home area, where a callee may keep what it throws.
    0x49, 0x8b, 0x9d, 0x98, 0x00, 0x00, 0x00,             // mov rbx, [r13 + 0x98]
    0x48, 0x29, 0xe3,                                     // sub rbx, rsp
    0x48, 0x83, 0xc3, 0x28,                               // add rbx, 40
    0x31, 0xc9,                                           // xor ecx, ecx
    0x48, 0x8d, 0x53, 0x18,                               // lea rdx, [rbx + 24]
    0xe8, 0x00, 0x00, 0x00, 0x00,                         // call LocalAlloc
    0x48, 0x85, 0xc0,                                     // test rax, rax
    0x75, 0x07,                                           // jne copy
    0xb9, 0x07, 0x00, 0x00, 0x00,                         // fail: mov ecx, 7
    0xcd, 0x29,                                           // int 0x29
    0xe8, 0x00, 0x00, 0x00, 0x00,                         // copy: call enter
    0xe8, 0x00, 0x00, 0x00, 0x00,                         // call LocalFree
    0x0f, 0xae, 0x4c, 0x24, 0x20,                         // fxrstor [rsp + 32]
    0xb8, 0x01, 0x00, 0x00, 0x00,                         // done: mov eax, 1
    0x48, 0x81, 0xc4, 0x28, 0x02, 0x00, 0x00,             // add rsp, 552
    0x41, 0x5f,                                           // pop r15
    0x41, 0x5e,                                           // pop r14
    0x41, 0x5d,                                           // pop r13
    0x41, 0x5c,                                           // pop r12
    0x5f,                                                 // pop rdi
    0x5e,                                                 // pop rsi
    0x5d,                                                 // pop rbp
    0x5b,                                                 // pop rbx
    0xc3,                                                 // ret
];

/// Copies `rbx` bytes of the stack to the block in `rax`, after the stack pointer, that size and the thread's chain.
/// Then jumps to the pad in `r12`, with the context in `r13`.
#[rustfmt::skip]
const ENTER: &[u8] = &[
    0x48, 0x89, 0x20,                                     // mov [rax], rsp
    0x48, 0x89, 0x58, 0x08,                               // mov [rax + 8], rbx
    0x48, 0x8d, 0x78, 0x18,                               // lea rdi, [rax + 24]
    0x48, 0x89, 0xe6,                                     // mov rsi, rsp
    0x48, 0x89, 0xd9,                                     // mov rcx, rbx
    0xf3, 0xa4,                                           // rep movsb
    // Wine chains records on the stack from the thread's block. Those in the copy leave the chain until it is back.
    0x65, 0x48, 0x8b, 0x0c, 0x25, 0x00, 0x00, 0x00, 0x00, // mov rcx, gs:[0]
    0x48, 0x89, 0x48, 0x10,                               // mov [rax + 16], rcx
    0x48, 0x89, 0xca,                                     // next: mov rdx, rcx
    0x48, 0x29, 0xe2,                                     // sub rdx, rsp
    0x48, 0x39, 0xda,                                     // cmp rdx, rbx
    0x73, 0x05,                                           // jae above
    0x48, 0x8b, 0x09,                                     // mov rcx, [rcx]
    0xeb, 0xf0,                                           // jmp next
    0x65, 0x48, 0x89, 0x0c, 0x25, 0x00, 0x00, 0x00, 0x00, // above: mov gs:[0], rcx
    // The registers that a call preserves, from the CONTEXT.
    0x4c, 0x89, 0xe9,                                     // mov rcx, r13
    0x4d, 0x89, 0xe0,                                     // mov r8, r12
    0x48, 0x8b, 0x99, 0x90, 0x00, 0x00, 0x00,             // mov rbx, [rcx + 0x90]
    0x48, 0x8b, 0xa9, 0xa0, 0x00, 0x00, 0x00,             // mov rbp, [rcx + 0xa0]
    0x48, 0x8b, 0xb1, 0xa8, 0x00, 0x00, 0x00,             // mov rsi, [rcx + 0xa8]
    0x48, 0x8b, 0xb9, 0xb0, 0x00, 0x00, 0x00,             // mov rdi, [rcx + 0xb0]
    0x4c, 0x8b, 0xa1, 0xd8, 0x00, 0x00, 0x00,             // mov r12, [rcx + 0xd8]
    0x4c, 0x8b, 0xa9, 0xe0, 0x00, 0x00, 0x00,             // mov r13, [rcx + 0xe0]
    0x4c, 0x8b, 0xb1, 0xe8, 0x00, 0x00, 0x00,             // mov r14, [rcx + 0xe8]
    0x4c, 0x8b, 0xb9, 0xf0, 0x00, 0x00, 0x00,             // mov r15, [rcx + 0xf0]
    0x0f, 0x10, 0xb1, 0x00, 0x02, 0x00, 0x00,             // movups xmm6, [rcx + 0x200]
    0x0f, 0x10, 0xb9, 0x10, 0x02, 0x00, 0x00,             // movups xmm7, [rcx + 0x210]
    0x44, 0x0f, 0x10, 0x81, 0x20, 0x02, 0x00, 0x00,       // movups xmm8, [rcx + 0x220]
    0x44, 0x0f, 0x10, 0x89, 0x30, 0x02, 0x00, 0x00,       // movups xmm9, [rcx + 0x230]
    0x44, 0x0f, 0x10, 0x91, 0x40, 0x02, 0x00, 0x00,       // movups xmm10, [rcx + 0x240]
    0x44, 0x0f, 0x10, 0x99, 0x50, 0x02, 0x00, 0x00,       // movups xmm11, [rcx + 0x250]
    0x44, 0x0f, 0x10, 0xa1, 0x60, 0x02, 0x00, 0x00,       // movups xmm12, [rcx + 0x260]
    0x44, 0x0f, 0x10, 0xa9, 0x70, 0x02, 0x00, 0x00,       // movups xmm13, [rcx + 0x270]
    0x44, 0x0f, 0x10, 0xb1, 0x80, 0x02, 0x00, 0x00,       // movups xmm14, [rcx + 0x280]
    0x44, 0x0f, 0x10, 0xb9, 0x90, 0x02, 0x00, 0x00,       // movups xmm15, [rcx + 0x290]
    0x31, 0xd2,                                           // xor edx, edx
    0x48, 0x8b, 0xa1, 0x98, 0x00, 0x00, 0x00,             // mov rsp, [rcx + 0x98]
    0x41, 0xff, 0xe0,                                     // jmp r8
];

/// Puts back the stack from the block in `rcx`, and so returns from `ENTER`, with the block as the argument to free.
#[rustfmt::skip]
const LEAVE: &[u8] = &[
    0x48, 0x89, 0xc8,                                     // mov rax, rcx
    0x48, 0x8b, 0x20,                                     // mov rsp, [rax]
    0x48, 0x89, 0xe7,                                     // mov rdi, rsp
    0x48, 0x8d, 0x70, 0x18,                               // lea rsi, [rax + 24]
    0x48, 0x8b, 0x48, 0x08,                               // mov rcx, [rax + 8]
    0xf3, 0xa4,                                           // rep movsb
    0x48, 0x8b, 0x48, 0x10,                               // mov rcx, [rax + 16]
    0x65, 0x48, 0x89, 0x0c, 0x25, 0x00, 0x00, 0x00, 0x00, // mov gs:[0], rcx
    0x48, 0x89, 0xc1,                                     // mov rcx, rax
    0xc3,                                                 // ret
];
