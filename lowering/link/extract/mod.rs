//! Chooses which members of archives join the link.

pub mod all_at_once;
pub mod commons;
pub mod in_order;
