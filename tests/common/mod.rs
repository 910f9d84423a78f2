//! Finds tools and runs programs. A test file takes this in with `pub mod common;`.

mod debuggers;
mod mac;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub use self::debuggers::{Machine, assert_in_order};
pub use self::mac::Mac;

/// The program under test.
pub const DOWNHAUL: &str = env!("CARGO_BIN_EXE_downhaul");

/// The root of the source tree.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A command for a program, looked for first among those that `tests/setup` installs, and in the cases' environment.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    static SETTINGS: LazyLock<String> = LazyLock::new(|| {
        let script = repository().join("tests/environment.bash");
        output(Command::new("bash").args(["-c", r#"source "$0"; env -0"#]).arg(script))
    });
    let mut command = Command::new(program);
    command.envs(SETTINGS.split('\0').filter_map(|setting| setting.split_once('=')));
    // Cargo sets this for the test itself, and it would outrank the run paths of what the test links.
    command.env_remove("LD_LIBRARY_PATH");
    command
}

/// What the command prints. It must succeed.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let program = command.get_program().to_owned();
    let output = match command.output() {
        Ok(output) => output,
        Err(error) => panic!("cannot start {program:?}: {error}; tests/setup installs the tools"),
    };
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let arguments: Vec<_> = command.get_args().collect();
    assert!(output.status.success(), "{program:?} {arguments:?} ended with {}\n{out}{err}", output.status);
    out.into_owned()
}

/// An empty folder to run programs in, removed when it is dropped.
pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self(tempfile::tempdir().unwrap())
    }
}

impl Scratch {
    /// Where a file of this folder lies.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Reads a file.
    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Runs a line of bash here, with the program under test as `$DOWNHAUL`, and returns what it prints. It must succeed.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        output(command("bash").args(["-euo", "pipefail", "-c", line]).env("DOWNHAUL", DOWNHAUL).current_dir(&self.0))
    }

    /// Runs a line that may call the helpers of the Windows cases, and include their `check.h`.
    #[track_caller]
    pub fn with_cases(&self, line: &str) -> String {
        let folder = repository().join("tests/acceptance/support");
        let helpers =
            ["lib", "pe", "neutral"].map(|name| format!("source {:?}; ", folder.join(format!("{name}.bash"))));
        self.run(&format!("LD_GNU=$DOWNHAUL; {}{line}", helpers.concat()))
    }

    /// What a program prints under Wine, once MinGW's g++ has compiled these arguments and downhaul has linked them.
    #[track_caller]
    pub fn linked_under_wine(&self, arguments: &str) -> String {
        // MinGW's driver has the path of GNU ld built in, so this stands in for the step before.
        self.write("collect2", "#!/bin/sh\nexec \"$DOWNHAUL\" -flavor gnu \"$@\"\n");
        let build = format!("chmod +x collect2; x86_64-w64-mingw32-g++ -B. -static {arguments} -o main.exe");
        self.with_cases(&format!("{build}; under_wine wine main.exe; cat out.txt"))
    }

    /// What a program prints under Wine, once MinGW's gcc has built it from these arguments.
    #[track_caller]
    pub fn under_wine(&self, arguments: &str) -> String {
        self.with_cases(&format!(
            "x86_64-w64-mingw32-gcc {arguments} -o main.exe; under_wine wine main.exe; cat out.txt"
        ))
    }
}
