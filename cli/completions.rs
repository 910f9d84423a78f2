//! `downhaul completions`.

use clap::builder::PossibleValuesParser;
use clap::{Args, Command};
use clap_complete::Shell;
use downhaul::Target;

use crate::report::{Failure, print};

#[derive(Args)]
#[command(after_help = "\
Examples:
  source <(downhaul completions bash)
  downhaul completions fish >~/.config/fish/completions/downhaul.fish")]
pub struct Arguments {
    /// The shell that is to read the script
    shell: Shell,
}

impl Arguments {
    pub fn run(self, program: Command) -> Result<(), Failure> {
        let mut program = program.mut_subcommand("link", offer_catalog);
        // clap_complete panics if a write fails, so it writes to memory first.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, "downhaul", &mut script);
        print(script)
    }
}

/// Gives clap the catalog's values to complete. It does not otherwise know them, since the library checks these flags.
fn offer_catalog(link: Command) -> Command {
    let hosted =
        || Target::all().flat_map(|target| target.envs().iter().filter_map(move |&env| target.with_env(env).ok()));
    let link = offer(link, "target", Target::all());
    let link = offer(link, "kind", Target::all().flat_map(Target::kinds));
    let link = offer(link, "env", Target::all().flat_map(Target::envs));
    let link = offer(link, "format", Target::all().flat_map(Target::formats));
    let link = offer(link, "linkage", hosted().flat_map(Target::linkages));
    offer(link, "code_model", Target::all().flat_map(Target::code_models))
}

fn offer(command: Command, flag: &str, values: impl Iterator<Item = impl ToString>) -> Command {
    let words: std::collections::BTreeSet<&'static str> = values.map(|value| &*value.to_string().leak()).collect();
    command.mut_arg(flag, |flag| flag.value_parser(PossibleValuesParser::new(words)))
}
