//! What a command line asks for, in any dialect.

use std::num::NonZeroUsize;

use crate::lowering::plan::Plan;

#[derive(Clone, Debug, Default)]
pub struct Invocation {
    /// `None` if the arguments only ask a question, such as `--version`.
    pub plan: Option<Plan>,
    /// The text to print before any link: the version or the help page.
    pub banner: String,
    /// Whether to print `banner` and skip the link even if there are inputs, as for `--help`.
    pub only_asks: bool,
    pub threads: Option<NonZeroUsize>,
    pub hide_warnings: bool,
    pub list_times: bool,
}

impl Invocation {
    pub fn answer(&mut self, text: String) {
        (self.banner, self.only_asks) = (text, true);
    }

    /// `-v` goes on to link if there are inputs, and is only a question if there are none.
    pub fn is_question(&self, plan: &Plan) -> bool {
        self.only_asks || plan.inputs.is_empty() && !self.banner.is_empty()
    }
}
