//! `downhaul lift`.

use std::path::PathBuf;

use clap::Args;
use downhaul::Target;
use downhaul::inspect::Lift;

use crate::report::{Failure, is_standard_output, print, remark};
use crate::{fatal, threads};

const EXAMPLES: &str = "\
Linked in the object's place, the neutral object behaves and debugs the same. A warning counts what is left out.

Examples:
  downhaul lift demo.o -o demo.json
  downhaul lift demo.o | jq .frames
  downhaul lift sum.o -o sum.json --to darwin-aarch64";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A relocatable ELF, COFF, Mach-O or wasm object
    object: PathBuf,
    /// Write the JSON to a file, in place of printing it
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Make it for another system on the same architecture; the code keeps its calling conventions
    #[arg(long, value_name = "TARGET")]
    to: Option<Target>,
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        threads::start(None)?;
        let lift = Lift::file(self.object).mapped(fatal::mapping());
        let lifted = self.to.into_iter().fold(lift, Lift::to).run()?;
        lifted.warnings().iter().for_each(|warning| remark(format_args!("warning: {warning}")));
        match self.output.filter(|path| !is_standard_output(path)) {
            Some(path) => Ok(lifted.write_to(path)?),
            None => print(lifted.object().to_json()?),
        }
    }
}
