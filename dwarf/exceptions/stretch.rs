//! A function's code, divided by what its calls do with an exception.

use std::ops::Range;

use crate::model::object::exceptions::CallSite;

/// Code in which every call does the same with an exception.
pub struct Stretch<'s> {
    pub code: Range<u32>,
    pub action: Action<'s>,
}

#[derive(Clone, Copy)]
pub enum Action<'s> {
    /// Lets it go on to the caller.
    Pass,
    /// Ends the program.
    Stop,
    /// Enters the pad at this offset, for the reasons that the site gives.
    Land(u32, &'s CallSite),
}

/// The whole function, in order.
pub fn stretches(sites: &[CallSite], size: u32) -> Vec<Stretch<'_>> {
    let (mut all, mut reached) = (Vec::new(), 0);
    for site in sites {
        all.push(Stretch { code: reached..site.code.start, action: Action::Pass });
        let action = site.landing_pad.map_or(Action::Stop, |pad| Action::Land(pad, site));
        all.push(Stretch { code: site.code.clone(), action });
        reached = site.code.end;
    }
    all.push(Stretch { code: reached..size, action: Action::Pass });
    all.retain(|stretch| !stretch.code.is_empty());
    all
}
