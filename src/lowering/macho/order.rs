//! Order files, which list the symbols that are to lie first in their sections.

use std::collections::HashMap;

use super::program::Program;
use crate::exports::macho::list::lines;
use crate::lowering::link::ids::PieceId;
use crate::lowering::link::job::Job;
use crate::model::error::Result;
use crate::model::text::decode;

/// The rank of each piece that the order files name, by lines of the form `[ARCH:][OBJECT:]SYMBOL`.
pub fn ranks(job: &Job<'_>, program: &Program<'_>) -> Result<HashMap<PieceId, u32>> {
    let mut ranks = HashMap::new();
    for path in &program.options.order_files {
        for line in lines(&decode(job.store.open(path)?.1)) {
            let line = line.strip_prefix("arm64:").or(line.strip_prefix("x86_64:")).unwrap_or(line);
            let (name, rank) = (line.split_once(".o:").map_or(line, |(_, name)| name), ranks.len() as u32);
            ranks.entry(name.trim().as_bytes().to_vec()).or_insert(rank);
        }
    }
    let mut order = HashMap::new();
    for object in program.objects.iter().filter(|_| !ranks.is_empty()) {
        for index in 0..object.syms.len() {
            if let (Some(&rank), Some((piece, _))) = (ranks.get(object.name(index)), object.home(index)) {
                let least = order.entry(object.piece_id(piece)).or_insert(rank);
                *least = rank.min(*least);
            }
        }
    }
    Ok(order)
}
