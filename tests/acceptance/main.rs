//! Runs each script `cases/GROUP/CASE.sh` as the test `GROUP/CASE`. See docs/testing.md.

#[path = "../common/mod.rs"]
pub mod common;
mod needs;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Failed, Trial};

use needs::Machine;

/// How much of a failed case's log is shown.
const LAST_LINES: usize = 20;

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    let machine = Machine::survey();
    let groups = entries(&home().join("cases"));
    let cases = groups.iter().flat_map(|group| entries(group)).filter(|path| path.extension() == Some("sh".as_ref()));
    let trials = cases.map(|case| trial(case, &machine, &arguments)).collect();
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn home() -> PathBuf {
    common::repository().join("tests/acceptance")
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn trial(case: PathBuf, machine: &Machine, arguments: &Arguments) -> Trial {
    let name = case.strip_prefix(home().join("cases")).unwrap().with_extension("").display().to_string();
    let Some(reason) = machine.obstacle(&case) else { return Trial::test(name, move || run(&case)) };
    if arguments.include_ignored || arguments.ignored {
        return Trial::test(name, move || Err(reason.into())).with_ignored_flag(true);
    }
    // The flag would hide the reason, but it is all that a listing, which is what cargo-nextest reads, can show.
    Trial::ignorable_test(name, move || Ok(Completion::ignored_with(reason))).with_ignored_flag(arguments.list)
}

fn run(case: &Path) -> Result<(), Failed> {
    let folder = tempfile::Builder::new().prefix("downhaul-case-").tempdir()?;
    let linker = std::env::var_os("ACCEPTANCE_LINKER").unwrap_or(common::DOWNHAUL.into());
    // Not a pipe, which Wine's server would hold open after the case has ended.
    let log_path = folder.path().join("log");
    let log = File::create(&log_path)?;
    let status = common::command(home().join("run-case"))
        .arg(linker)
        .arg(case)
        .current_dir(&folder)
        .env("BUILD_FOLDER", env!("CARGO_TARGET_TMPDIR"))
        .stdout(log.try_clone()?)
        .stderr(log)
        .status()?;
    if status.success() {
        return Ok(());
    }
    let log = fs::read(log_path)?;
    let log = String::from_utf8_lossy(&log);
    let lines: Vec<_> = log.lines().collect();
    let tail = lines[lines.len().saturating_sub(LAST_LINES)..].join("\n");
    Err(format!("{tail}\n{status}; the case's files are in {}", folder.keep().display()).into())
}
