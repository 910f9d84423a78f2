//! Call sites in JSON.

use serde::{Deserialize, Serialize};

use crate::model::error::{Error, Result, problem};
use crate::model::object::Object;
use crate::model::object::exceptions::{self, CallSite};
use crate::model::object::ids::SymbolId;
use crate::model::words::is_default;

/// What a function does with exceptions that leave its calls. They pass through a call that is in no site.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CallSites {
    function: String,
    /// In rising order of offset.
    sites: Vec<Site>,
}

/// The calls that end after `start` and by `end`. Offsets count from the function's start.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "CallSite"))]
#[serde(deny_unknown_fields)]
struct Site {
    start: u32,
    end: u32,
    /// Where an exception lands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    landing_pad: Option<u32>,
    /// Whether an exception ends the program, in place of `landing_pad`.
    #[serde(default, skip_serializing_if = "is_default")]
    no_unwind: bool,
    /// Whether an exception that no catch matches lands too, with the selector 0.
    #[serde(default, skip_serializing_if = "is_default")]
    cleanup: bool,
    /// The first that matches wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    catches: Vec<Catch>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Catch {
    /// The symbol of the type's description. With none, every exception matches.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    ty: Option<String>,
    /// What the landing pad is told. A function's selectors count from 1, and each stands for one type.
    selector: u32,
}

/// Adds the record to an object that has its frames.
pub fn read(object: &mut Object, CallSites { function, sites }: CallSites) -> Result<()> {
    let id = |name: &str| {
        let absent = || Error::record("", problem!("no symbol is named {name:?}", "add it to symbols"));
        object.find(name).ok_or_else(absent)
    };
    let function = id(&function)?;
    let symbol = object.symbol(function);
    let catch = |Catch { ty, selector }| Ok(exceptions::Catch { ty: ty.as_deref().map(id).transpose()?, selector });
    let site = |Site { start, end, landing_pad, no_unwind, cleanup, catches }| {
        if no_unwind == landing_pad.is_some() {
            return Err(symbol.error("give a call site either landing_pad or no_unwind"));
        }
        let catches = catches.into_iter().map(catch).collect::<Result<_>>()?;
        Ok(CallSite { code: start..end, landing_pad, cleanup, catches })
    };
    let sites = sites.into_iter().map(site).collect::<Result<Vec<_>>>()?;
    exceptions::check(object, symbol, &sites).map_err(|problem| symbol.error(problem))?;
    if object.call_sites.contains_key(&function) {
        return Err(symbol.error("it has two lists of call sites"));
    }
    if !sites.is_empty() {
        object.call_sites.insert(function, sites);
    }
    Ok(())
}

pub fn write(object: &Object) -> Vec<CallSites> {
    let name = |id: SymbolId| object.symbol(id).name.clone();
    let site = |site: &CallSite| Site {
        start: site.code.start,
        end: site.code.end,
        landing_pad: site.landing_pad,
        no_unwind: site.landing_pad.is_none(),
        cleanup: site.cleanup,
        catches: site.catches.iter().map(|it| Catch { ty: it.ty.map(name), selector: it.selector }).collect(),
    };
    let functions = object.call_sites.iter();
    functions.map(|(&id, sites)| CallSites { function: name(id), sites: sites.iter().map(site).collect() }).collect()
}
