//! Thread-local storage (TLS): its layout, the models by which code reaches it, and their relaxations.
//!
//! A thread-local variable has one address in each thread, so neither the linker nor the loader can write "its address"
//! anywhere. An image holds only a *template*: `.tdata`, then the zeros of `.tbss`, which `PT_TLS` covers together. The
//! runtime gives each thread a copy, the image's *block*, and keeps one register pointing into that thread's storage:
//! the *thread pointer* (TP), which is the base of `fs` on x86-64, `tpidr_el0` on AArch64 and `tp` on RISC-V. All the
//! rest is about getting from TP to a variable, and about who knows the distance, and when.
//!
//! ELF's scheme is set out in Drepper's "ELF Handling For Thread-Local Storage", and its instructions in each psABI.
//!
//! # The two variants
//!
//! The blocks of the executable and of the libraries that are loaded with it lie in one allocation, *static TLS*, at
//! the same distance from TP in every thread. The executable's comes next to the thread control block (TCB), so that
//! its place depends on nothing that the loader finds later. Architectures differ in the side ([`block::Variant`]):
//!
//! ```text
//! variant I (AArch64, RISC-V)      TP -> | TCB | executable | library | library | spare |
//! variant II (x86-64)              | spare | library | library | executable | <- TP -> | TCB |
//! ```
//!
//! AArch64 keeps 16 bytes for the TCB, and RISC-V none, since its TCB lies before TP. Relocations name two distances:
//!
//! - *DTPOFF* (or DTPREL) is a variable's offset in its own block. The linker always knows it. RISC-V takes 0x800 off,
//!   so that a signed 12-bit immediate reaches a block's first 4 KiB.
//! - *TPOFF* (or TPREL) is its offset from TP. Only static TLS has one, and the linker knows only the executable's. For
//!   a variable 4 bytes into a block of 20 that is aligned to 8, it is 16 + 4 on AArch64, and 4 - 24 on x86-64.
//!
//! A library that `dlopen` loads comes after threads have started, and their static TLS cannot grow. So its blocks are
//! allocated apart, and each thread has a table of where its blocks are, the *dynamic thread vector* (DTV), indexed by
//! a *module id* that the loader gives each image.
//!
//! # The models
//!
//! The compiler picks one for each access, by how much it may assume. On x86-64 ([`access`] has the others):
//!
//! ```text
//! general-dynamic (GD)    lea  x@tlsgd(%rip), %rdi       two GOT entries: module id and DTPOFF
//! any variable            call __tls_get_addr            a C call, which may allocate
//!
//! local-dynamic (LD)      lea  x@tlsld(%rip), %rdi       two GOT entries for the whole image
//! this image's variables  call __tls_get_addr            one call for all that a function uses
//!                         lea  x@dtpoff(%rax), %rax
//!
//! descriptor (TLSDESC)    lea  x@tlsdesc(%rip), %rax     two GOT entries: a function and its argument
//! any variable            call *x@tlscall(%rax)          gives TPOFF, and keeps the other registers
//!                         add  %fs:0, %rax
//!
//! initial-exec (IE)       mov  %fs:0, %rax               one GOT entry, in which the loader puts TPOFF
//! static TLS              add  x@gottpoff(%rip), %rax    two loads, and no call
//!
//! local-exec (LE)         mov  %fs:0, %rax               no GOT entry: TPOFF is in the instruction
//! the executable's own    lea  x@tpoff(%rax), %rax       one load
//! ```
//!
//! The loader chooses a descriptor's function. For a variable in static TLS it picks one that just returns its
//! argument, so the access costs little more than IE. AArch64's compilers use descriptors for both dynamic models.
//!
//! # Why initial-exec can fail `dlopen`
//!
//! One IE access demands that the library's whole block lie in static TLS; the linker says so with `DF_STATIC_TLS`.
//! That is free for a library that is loaded at start-up. One that is opened later has to fit in the spare room, of
//! which glibc keeps about 1,700 bytes for all such libraries together, and musl none. So whether glibc answers
//! "cannot allocate memory in static TLS block" depends on what the process has opened before.
//!
//! The dynamic models never fail so, but they call the loader, which may call `malloc`: a hazard in a signal handler
//! or an allocator. By default downhaul takes only IE in a shared library, and warns once its block passes
//! 1,024 bytes. `--tls any` admits the other models. [`policy`] has these rules.
//!
//! # Relaxation
//!
//! Code that is compiled with `-fPIC` may end up in a library, so it assumes the least. When it ends up in an
//! executable, the linker knows more, and rewrites it ([`relax`]):
//!
//! | The output | The variable | GD, TLSDESC | LD | IE | LE |
//! |---|---|---|---|---|---|
//! | executable | its own | to LE | to LE | to LE | stays |
//! | executable | a library's | to IE | | stays | an error |
//! | shared library | any | stays | stays | stays | an error |
//!
//! IE is safe in the second row because whatever an executable is linked against is loaded at start-up. In a static
//! executable the first row is more than a gain, since no loader is there to fill in a descriptor. Elsewhere
//! `--no-relax` and the constant-time mark leave code as it is. On RISC-V only descriptors change their model.
//!
//! Nothing may move, so the new instructions take exactly the room of the old, and the linker has to know the old by
//! their bytes. That is why the psABIs fix each sequence down to its registers, and why x86-64's GD carries four
//! prefixes that do nothing: they make it 16 bytes long, as IE and LE are. A GD or IE sequence that is not recognised
//! is left as it is. The relocations of LD and of descriptors lie apart and are rewritten one by one, so there a
//! sequence that is not recognised is an error. Once LD is relaxed, each `@dtpoff` in code has to give TPOFF instead,
//! while those in DWARF keep their meaning.
//!
//! # Other formats
//!
//! Each has one model, in programs and libraries alike.
//!
//! - **Windows** is like LD with the call spelled out. The thread's environment block (`gs` on x86-64, `x18` on ARM64)
//!   points, at offset 0x58, to an array of blocks. The loader stores the image's index in `_tls_index`, and the
//!   variable's offset is a section-relative relocation into `.tls`. `LoadLibrary` extends the array of every thread,
//!   so there is no spare room to run out of. The loader learns of all this from the TLS directory ([`pe`]; the PE
//!   format's "The .tls Section"). Code knows only its own image's index, so a DLL cannot export a thread-local.
//! - **macOS** is like descriptors. A thread-local's symbol names three words in `__thread_vars`: a function, a key and
//!   an offset into the template, which is `__thread_data` and `__thread_bss`. Code calls the first word with the
//!   address of all three. The linker binds that word to `_tlv_bootstrap`, and dyld puts in its place a function that
//!   allocates the thread's block on first use.
//! - **WebAssembly** has no thread pointer, but each thread has its own globals. `__tls_base` holds the block's
//!   address, and code adds DTPOFF to it.

pub mod access;
pub mod block;
pub mod pe;
pub mod policy;
pub mod relax;
