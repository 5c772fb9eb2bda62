//! A row that got no valid answer, and the reason.

use std::time::Duration;

use crate::keeper::Carrier;
use crate::pass::Question;
use crate::provider::Fault;
use crate::record::Flaw;
use oraclebuild_core::error::{Error, excerpt};

pub const LONGEST_DELAY: Duration = Duration::from_secs(300);

pub struct Failure {
    pub question: Question,
    pub flaw: Flaw,
    pub carrier: Carrier,
}

impl Failure {
    pub fn rejection(&self) -> Error {
        Fault::bad_request(&format!(
            "{} (row {})",
            self.flaw.detail,
            excerpt(&self.question.row, 80)
        ))
    }
}
