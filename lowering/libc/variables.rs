//! The sizes of the variables in Linux's C libraries, which are the same on every architecture.
//!
//! gcc's code for a program reaches `stdout` at a fixed distance, even under `-fPIE`. So the program must hold a copy of
//! the variable, and every other name that the library has for it must lead to that copy.

/// Each variable's size and its names. Neither glibc nor musl has them all.
const VARIABLES: [(u64, &[&str]); 25] = [
    (8, &["stdin"]),
    (8, &["stdout"]),
    (8, &["stderr"]),
    (8, &["environ", "_environ", "__environ", "___environ"]),
    (8, &["program_invocation_name", "__progname_full"]),
    (8, &["program_invocation_short_name", "__progname"]),
    (8, &["optarg"]),
    (4, &["optind"]),
    (4, &["opterr"]),
    (4, &["optopt"]),
    (4, &["optreset", "__optreset"]),
    (4, &["daylight", "__daylight"]),
    (8, &["timezone", "__timezone"]),
    (16, &["tzname", "__tzname"]),
    (4, &["getdate_err"]),
    (4, &["signgam", "__signgam"]),
    (16, &["in6addr_any"]),
    (16, &["in6addr_loopback"]),
    (4, &["error_message_count"]),
    (4, &["error_one_per_line"]),
    (8, &["error_print_progname"]),
    (4, &["argp_err_exit_status"]),
    (8, &["re_syntax_options"]),
    (1, &["__libc_single_threaded"]),
    (8, &["__stack_chk_guard"]),
];

#[derive(Clone, Copy)]
pub struct Variable {
    /// Tells it from the other variables.
    pub number: usize,
    pub size: u64,
    pub names: &'static [&'static str],
}

pub fn find(name: &str) -> Option<Variable> {
    let number = VARIABLES.iter().position(|(_, names)| names.contains(&name))?;
    Some(Variable { number, size: VARIABLES[number].0, names: VARIABLES[number].1 })
}
