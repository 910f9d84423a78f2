//! Keeps one input for each place that panics and for each internal error, so that a run goes on to find others.

use std::backtrace::Backtrace;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Mutex;
use std::{fs, panic, thread};

use downhaul::Error;

/// Where the input that is running has panicked.
static PLACE: Mutex<String> = Mutex::new(String::new());
static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub fn watch_panics() {
    panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        let name = file_name(place.rsplit("/src/").next().unwrap_or_default());
        if !SEEN.lock().unwrap().contains(&name) {
            eprintln!("{panic}\n{}", Backtrace::capture());
        }
        *PLACE.lock().unwrap() = name;
    }));
}

pub fn note(outcome: thread::Result<downhaul::Result<()>>, way: impl Display, input: &[u8]) {
    let name = match outcome {
        Err(_) => PLACE.lock().unwrap().clone(),
        Ok(Err(error @ Error::Internal { .. })) => {
            // Less its numbers, which differ from input to input.
            let text = error.to_string();
            file_name(&text.split(' ').filter(|word| !word.contains(char::is_numeric)).collect::<Vec<_>>().join(" "))
        }
        Ok(_) => return,
    };
    if SEEN.lock().unwrap().insert(name.clone()) {
        eprintln!("finding {name}: {way}");
        fs::write(format!("../findings/{name}"), input).expect("the folder of findings takes the input");
    }
}

fn file_name(text: &str) -> String {
    text.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '-' }).take(100).collect()
}
