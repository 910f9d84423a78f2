//! Runs a program `main` on each Linux architecture, alone or under a debugger.

use super::Scratch;

/// How to build and run for one architecture, on x86-64 Linux.
pub struct Machine {
    /// The name of downhaul's target.
    pub target: &'static str,
    /// The C compiler.
    pub compiler: &'static str,
    /// What to put before a program's name.
    pub runner: &'static str,
    /// The stack pointer and the callee-saved registers.
    kept: &'static str,
}

impl Machine {
    /// This machine.
    pub const X86_64: Self =
        Self { target: "linux-x86_64", compiler: "cc", runner: "", kept: "rsp rbx rbp r12 r13 r14 r15" };
    /// AArch64, emulated with pointer authentication.
    pub const AARCH64: Self = Self {
        target: "linux-aarch64",
        compiler: "aarch64-linux-gnu-gcc",
        runner: "qemu-aarch64 -cpu max,pauth-impdef=on -L /usr/aarch64-linux-gnu",
        kept: "sp x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 x29",
    };
    /// RISC-V, emulated.
    pub const RISCV64: Self = Self {
        target: "linux-riscv64",
        compiler: "riscv64-linux-gnu-gcc",
        runner: "qemu-riscv64 -L /usr/riscv64-linux-gnu",
        kept: "sp fp s1 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11",
    };

    /// downhaul's target.
    pub fn target(&self) -> downhaul::Target {
        self.target.parse().unwrap()
    }

    /// Whether programs run under qemu.
    pub fn is_emulated(&self) -> bool {
        !self.runner.is_empty()
    }

    /// What gdb prints for these commands, once the program has reached `main`.
    #[track_caller]
    pub fn gdb(&self, scratch: &Scratch, commands: &[&str]) -> String {
        scratch.write("commands.gdb", commands.join("\n"));
        let Some((_, root)) = self.runner.split_once("-L ") else {
            return scratch.run("timeout 300 gdb -nx -batch -ex 'tbreak main' -ex run -x commands.gdb ./main 2>&1");
        };
        scratch.run(&format!(
            "rm -f gdb.socket
             timeout 300 {} -g gdb.socket ./main >/dev/null 2>&1 &
             until [[ -S gdb.socket ]]; do kill -0 $!; sleep 0.1; done
             timeout 300 gdb-multiarch -nx -batch -ex 'set sysroot {root}' -ex \"set solib-search-path $PWD\" \
               -ex 'target remote gdb.socket' -ex 'tbreak main' -ex continue -x commands.gdb ./main 2>&1",
            // Through qemu's stub, gdb cannot learn which bits of an address are its signature.
            self.runner.replace("pauth-impdef=on", "pauth=off")
        ))
    }

    /// From each instruction of `main`'s first call of a function, gdb finds `main` with the registers that it had.
    #[track_caller]
    pub fn assert_unwinds_everywhere(&self, scratch: &Scratch, function: &str) {
        scratch.write("unwind.py", format!("KEPT = {:?}.split()\n{}", self.kept, include_str!("unwind.py.in")));
        let answers = self.gdb(scratch, &[&format!("tbreak *{function}"), "continue", "source unwind.py"]);
        assert!(answers.contains("back in main"), "{answers}");
    }
}

impl Scratch {
    /// What lldb prints for these commands on the program `main`.
    #[track_caller]
    pub fn lldb(&self, commands: &[&str]) -> String {
        self.write("commands.lldb", format!("settings set target.disable-aslr false\n{}\n", commands.join("\n")));
        self.run("timeout 300 lldb -x -b -s commands.lldb ./main 2>&1")
    }
}

/// Checks that the text holds these parts, one after another.
#[track_caller]
pub fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else {
            panic!("{part:?} is missing, or out of order, in:\n{text}")
        };
        rest = after;
    }
}
