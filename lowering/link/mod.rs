//! The phases that every format's link goes through.
//!
//! Each is a function from ids and closures to a value that later phases only read. A format's driver calls them
//! in order and supplies what differs.
//!
//! `load` turns the plan into `inputs`. `extract` chooses the archive members, from each file's `mentions`; `names`
//! gives each global name an id, and `winners` chooses its definition. `gc` is garbage collection, `icf` folds
//! identical code, `order` reads order files, `slots` numbers the GOT and PLT entries, and `output` writes the file.
//! `report`, `sites`, `map` and `trace` write what people read.

pub mod compress;
pub mod debug_link;
pub mod extract;
pub mod gc;
pub mod icf;
pub mod ids;
pub mod inputs;
pub mod intern;
pub mod job;
pub mod load;
pub mod map;
pub mod mentions;
pub mod merge;
pub mod names;
pub mod order;
pub mod output;
pub mod pack;
pub mod parallel;
pub mod placement;
pub mod protected;
pub mod report;
pub mod sections;
pub mod sites;
pub mod slots;
pub mod thunks;
pub mod trace;
pub mod unused;
pub mod winners;
