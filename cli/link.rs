//! `downhaul link`, and running any link.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Args};
use downhaul::{Link, Linked, Settings};

use crate::report::{Failure, StandardOutput, remark};
use crate::settings::Flags;
use crate::{commands, fatal, threads};

const AFTER_HELP: &str = "\
An argument @FILE stands for the arguments in that file, quoted as for GNU ld.
The path - sends a product to standard output.

Examples:
  downhaul link demo.o runtime.a -o libdemo.so -t linux-x86_64 -k shared --export run
  downhaul link --plan plan.json -o build/libdemo.so --carrier build/build.json
  downhaul link kernel.spv maths.spv -o all.spv -t opencl-spirv -k module";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
#[command(mut_args(unless_planned))]
pub struct Arguments {
    /// Objects, archives, shared libraries and neutral objects, in order
    #[arg(value_name = "INPUT")]
    files: Vec<OsString>,
    /// A library to find in the library folders; `:NAME` is a whole file name
    #[arg(short, long = "library", value_name = "NAME")]
    libraries: Vec<OsString>,
    /// Take the inputs and settings from JSON, such as a carrier's `plan`; other flags may then only give paths
    #[arg(long, value_name = "FILE", conflicts_with_all = ["files", "libraries", "gc_sections"])]
    plan: Option<PathBuf>,
    #[command(flatten)]
    settings: Flags,
    /// Drop the sections that nothing uses (the default)
    #[arg(long, overrides_with = "no_gc_sections")]
    gc_sections: bool,
    /// How many threads to use; by default, as many as the machine has
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Print the time that each phase took, and the inputs that are marked as constant-time
    #[arg(short, long)]
    verbose: bool,
}

impl Arguments {
    pub fn run(self, matches: &ArgMatches, argument_files: &[PathBuf]) -> Result<(), Failure> {
        // Files and libraries arrive in separate lists, but their order decides which definition wins.
        type Add = fn(Link, OsString) -> Link;
        let placed = |id, names: Vec<OsString>, add: Add| {
            matches.indices_of(id).into_iter().flatten().zip(names).map(move |(at, name)| (at, name, add))
        };
        let files = placed("files", self.files, Link::file);
        let settings = Settings::from(self.settings);
        let whole = placed("whole_archives", settings.whole_archives.iter().map(Into::into).collect(), Link::file);
        let mut inputs: Vec<_> = files.chain(placed("libraries", self.libraries, Link::library)).chain(whole).collect();
        inputs.sort_by_key(|&(at, ..)| at);
        let link = match &self.plan {
            Some(path) => planned(path, settings)?,
            None => inputs.into_iter().fold(Link::new(settings), |link, (_, name, add)| add(link, name)),
        };

        let mut products = Vec::new();
        let link = link.configure(|it| {
            products.extend([&it.output, &it.debug_file, &it.interface, &it.map, &it.carrier].map(Clone::clone))
        });
        commands::check_products(products.iter().flatten(), argument_files)?;

        let linked = write(link, self.threads)?;
        if self.verbose {
            linked.marked_inputs().for_each(|input| remark(format_args!("marked as constant-time: {input}")));
            for (phase, time) in linked.times() {
                remark(format_args!("{:9.1} ms  {phase}", time.as_secs_f64() * 1e3));
            }
        }
        Ok(())
    }
}

/// Makes a required flag optional when `--plan` is given.
fn unless_planned(flag: Arg) -> Arg {
    if flag.is_required_set() { flag.required(false).required_unless_present("plan") } else { flag }
}

/// Loads the `--plan` file. A carrier's plan has no folders, so flags that give paths may still override it.
fn planned(path: &Path, mut flags: Settings) -> Result<Link, Failure> {
    let link = Link::from_plan_file(path)?.configure(|plan| {
        plan.library_paths.splice(..0, flags.library_paths.drain(..));
        plan.max_bytes = flags.max_bytes.take().or(plan.max_bytes);
        for (stated, flag) in [
            (&mut plan.output, &mut flags.output),
            (&mut plan.debug_file, &mut flags.debug_file),
            (&mut plan.interface, &mut flags.interface),
            (&mut plan.map, &mut flags.map),
            (&mut plan.timing_report, &mut flags.timing_report),
            (&mut plan.carrier, &mut flags.carrier),
            (&mut plan.sysroot, &mut flags.sysroot),
        ] {
            *stated = flag.take().or(stated.take());
        }
    });
    if flags != Settings::default() {
        let others = "-o, -L, --sysroot, --debug-file, --interface, --map, --timing-report, --carrier and --max-bytes";
        return Err(Failure::new(
            1,
            format!("--plan takes the place of every setting but {others}; state it in the plan"),
        ));
    }
    Ok(link)
}

/// Starts the thread pool, runs the link, and prints its listing and warnings.
pub fn write(link: Link, threads: Option<NonZeroUsize>) -> Result<Linked, Failure> {
    threads::start(threads)?;
    let linked = link.mapped(fatal::mapping()).write_printing(StandardOutput)?;
    for warning in linked.warnings() {
        remark(format_args!("warning: {warning}"));
    }
    Ok(linked)
}
