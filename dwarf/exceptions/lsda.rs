//! GCC's language-specific data area, which the personalities of C, C++ and Rust all read.
//!
//! ```text
//! header       where landing pads count from; how types are encoded, and where they end; how call sites are encoded
//! call sites   start, length, landing pad or 0, and first action plus 1, or 0 for a bare clean-up
//! actions      chains of a selector and the distance to the next action; the selector 0 cleans up
//! types        one for each selector, counted back from the end; a null one catches everything
//! ```
//!
//! A call that no call site covers must not unwind.

use std::collections::BTreeMap;

use foldhash::HashMap;
use gimli::leb128::write::Leb128;

use super::stretch::{Action, Stretch};
use crate::model::object::exceptions::CallSite;
use crate::model::object::ids::SymbolId;

/// The bytes, and the offset of each field that is to hold the distance to a pointer to a type.
pub type Table = (Vec<u8>, Vec<(u32, SymbolId)>);

const OMITTED: u8 = gimli::DW_EH_PE_omit.0;
const TYPE_ENCODING: u8 = gimli::DW_EH_PE_indirect.0 | gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0;

pub fn table(stretches: &[Stretch<'_>]) -> Table {
    let (mut sites, mut actions, mut types) = (Vec::new(), Actions::default(), BTreeMap::new());
    for Stretch { code, action } in stretches {
        let (pad, action) = match *action {
            Action::Stop => continue,
            Action::Pass => (0, 0),
            Action::Land(pad, site) => {
                types.extend(site.catches.iter().map(|catch| (catch.selector as usize, catch.ty)));
                (pad as usize, actions.of(site))
            }
        };
        [code.start as usize, code.len(), pad, action].into_iter().for_each(|number| unsigned(&mut sites, number));
    }
    let mut body = vec![gimli::DW_EH_PE_uleb128.0];
    unsigned(&mut body, sites.len());
    body.extend(sites.into_iter().chain(actions.bytes));

    let Some((&count, _)) = types.last_key_value() else {
        return ([vec![OMITTED, OMITTED], body].concat(), Vec::new());
    };
    body.resize(body.len() + 4 * count, 0);
    let mut bytes = vec![OMITTED, TYPE_ENCODING];
    unsigned(&mut bytes, body.len());
    bytes.extend(body);
    let field = |(selector, ty): (usize, Option<SymbolId>)| Some(((bytes.len() - 4 * selector) as u32, ty?));
    let fields = types.into_iter().rev().filter_map(field).collect();
    (bytes, fields)
}

fn unsigned(bytes: &mut Vec<u8>, number: usize) {
    bytes.extend(Leb128::unsigned(number as u64).bytes());
}

/// The chains, each written once.
#[derive(Default)]
struct Actions {
    bytes: Vec<u8>,
    starts: HashMap<Vec<u32>, usize>,
}

impl Actions {
    /// What a call site's record says of its actions.
    fn of(&mut self, site: &CallSite) -> usize {
        if site.catches.is_empty() {
            return 0;
        }
        let selectors = site.catches.iter().map(|catch| catch.selector).chain(site.cleanup.then_some(0));
        *self.starts.entry(selectors.collect()).or_insert_with_key(|selectors| {
            let start = self.bytes.len();
            for (index, &selector) in selectors.iter().enumerate() {
                self.bytes.extend(Leb128::signed(selector.into()).bytes());
                // The distance counts from this byte.
                self.bytes.push(u8::from(index + 1 < selectors.len()));
            }
            start + 1
        })
    }
}
