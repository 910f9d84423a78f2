//! What the fuzz targets share. An input is a file's bytes and one more, which chooses a machine and a way to use it.

mod findings;
mod mutate;
mod process;
mod ways;

use std::panic;

pub use downhaul::Dialect;
pub use mutate::Shape;
pub use ways::Way;

/// `fuzz/run` offers each seed with this many last bytes.
const CHOICES: usize = 64;

pub struct Target {
    pub shape: Shape,
    /// Names that `downhaul targets` lists. Each is also a folder of sound files that `fuzz/seeds` makes.
    pub machines: &'static [&'static str],
    pub ways: &'static [Way],
}

impl Target {
    pub fn run(&self, name: &str, input: &[u8]) {
        assert!(self.machines.len() * self.ways.len() <= CHOICES, "no seed would try some of the ways");
        let Some((&choice, file)) = input.split_last() else { return };
        let choice = usize::from(choice) % CHOICES;
        let machine = self.machines[choice % self.machines.len()];
        let way = &self.ways[choice / self.machines.len() % self.ways.len()];

        process::begin_input(name);
        std::fs::write("input", file).expect("the scratch folder takes the input");
        let outcome = panic::catch_unwind(|| way.follow(machine, file));
        process::end_input();
        findings::note(outcome, format_args!("{machine}, {way:?}"), input);
    }
}

/// Makes a program of a [`Target`].
#[macro_export]
macro_rules! fuzz {
    ($target:expr) => {
        static TARGET: $crate::Target = $target;
        libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET.run(env!("CARGO_BIN_NAME"), input));
        libfuzzer_sys::fuzz_mutator!(|room: &mut [u8], size: usize, limit: usize, seed: u32| {
            TARGET.shape.mutate(&mut room[..size.max(limit)], size, seed).min(limit)
        });
    };
}
