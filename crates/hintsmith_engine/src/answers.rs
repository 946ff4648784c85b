//! Types that the user gives for the open questions, or for single slots.

mod addresses;
mod names;
mod session;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use session::AnswerSession;

use crate::questions::SlotLocation;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub address: AnswerAddress,
    /// A Python annotation.
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum AnswerAddress {
    /// The `id` of a question.
    Question(String),
    /// It takes precedence over the slot's question. `line` selects among same-named entities.
    Slot { path: String, entity: String, slot: String, line: Option<u32> },
}

impl fmt::Display for AnswerAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Question(id) => formatter.write_str(id),
            Self::Slot { path, entity, slot, .. } => write!(formatter, "{path}: {entity}, {slot}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AnswerStatus {
    Accepted,
    /// Some of its slots have the type, and others rejected it.
    Partial,
    Rejected,
    /// Its text is no annotation, or has a name that cannot be found.
    Unresolved,
    /// It addresses no slot that may be annotated.
    Unknown,
    /// Its slots are annotated already, or have other answers.
    Unused,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnswerOutcome {
    pub answer: Answer,
    pub status: AnswerStatus,
    /// Set unless it is accepted. With several failed slots, it is that of the first.
    pub reason: Option<String>,
    pub slots: Vec<AnsweredSlot>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnsweredSlot {
    pub location: SlotLocation,
    /// Why the slot stays empty.
    pub reason: Option<String>,
    /// It fails only until other slots have types, and is checked again with later answers.
    pub is_pending: bool,
}
