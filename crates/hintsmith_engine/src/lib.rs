//! Runs a request: selects the target slots, infers their types, validates them and reports them.

mod answers;
mod llm_queries;
mod pipeline;
mod questions;
mod report;
mod request;
mod signatures;
mod startup;
mod targets;
mod tasks;
mod validate;

pub use answers::{
    Answer, AnswerAddress, AnswerOutcome, AnswerSession, AnswerStatus, AnsweredSlot,
};
pub use questions::{Question, QuestionCandidate, SlotLocation};
pub use report::{
    Annotation, CandidateExplanation, Explanation, FilePatch, Location, Protected, Reason, Report,
    SignatureDiff, Skipped, SlotExplanation, Suggestion, UntypedFunction, Withheld,
};
pub use request::{
    BaseFile, ChangedFile, Options, Progress, Request, Scope, SlotKey, Task, compute_short_digest,
};
pub use startup::{open_project, run_in_thread_pool};
pub use tasks::{
    CheckerLocks, infer_without_validation, inspect_solution, list_missing_markers,
    run_interactive_task, run_task,
};
