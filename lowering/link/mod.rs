//! The phases that every format's link goes through.
//!
//! Each is a function from ids and closures to a value that later phases only read. A format's driver calls them
//! in order and supplies what differs.

pub mod archive;
pub mod commons;
pub mod compress;
pub mod extract;
pub mod forecast;
pub mod gc;
pub mod ids;
pub mod inputs;
pub mod intern;
pub mod job;
mod load;
pub mod lto;
pub mod map;
pub mod merge;
pub mod names;
pub mod output;
pub mod pack;
pub mod parallel;
pub mod protected;
pub mod report;
pub mod resolve;
pub mod script;
mod search;
pub mod slots;
mod target;
pub mod thunks;
pub mod unused;
pub mod winners;
pub mod write_queue;
