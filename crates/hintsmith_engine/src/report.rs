//! The engine's result. The submodules build its parts.

mod checker_message;
mod explanation;
mod fixes;
mod patch;
mod reasons;
mod skipped;
mod untyped;

use serde::{Deserialize, Serialize};

pub(crate) use checker_message::remove_internal_notation;
pub(crate) use explanation::explain_slots;
pub use explanation::{CandidateExplanation, Explanation, SlotExplanation};
pub(crate) use fixes::suggest_fix;
pub(crate) use patch::{add_patch, build_annotation};
pub(crate) use reasons::list_reasons;
pub(crate) use skipped::list_skipped_files;
pub(crate) use untyped::{add_stub_note, list_untyped_functions};

use crate::answers::AnswerOutcome;
use crate::questions::Question;
use hintsmith_infer::labels::Label;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// For a change: inline suggestions, by descending usefulness. Each lies in one hunk, shares
    /// no line with another, and is valid alone and with any of the others.
    pub suggestions: Vec<Suggestion>,
    /// For a change: the complete signatures of the patch that are not in `suggestions`, by
    /// descending usefulness. They are valid only as part of the patch.
    pub signature_diffs: Vec<SignatureDiff>,
    /// Every annotation that passed, with its imports, as whole files. It is valid as a whole,
    /// and is an alternative to the suggestions, not an addition. Production code comes first.
    pub patch: Vec<FilePatch>,
    /// The functions in scope that the patch leaves incomplete, with production code first.
    pub untyped: Vec<UntypedFunction>,
    /// With `Options::lists_questions`. The highest priority comes first.
    #[serde(default)]
    pub questions: Vec<Question>,
    /// One for each answer.
    #[serde(default)]
    pub answers: Vec<AnswerOutcome>,
    pub withheld: Vec<Withheld>,
    pub skipped: Vec<Skipped>,
    #[serde(default)]
    pub protected: Vec<Protected>,
    /// The modules that a batch finishes or, for `Task::Lock`, that are finished.
    #[serde(default)]
    pub finished: Vec<String>,
    #[serde(default)]
    pub locks: Vec<crate::CheckerLocks>,
    /// Generated stubs whose sources are deleted or ignored.
    #[serde(default)]
    pub orphans: Vec<String>,
    /// The checkers that passed the suggestions and the patch, without what `withheld` adds to it.
    pub checkers: Vec<String>,
    /// The configured checkers that could not run. Only a preview has any; `notes` has the causes.
    #[serde(default)]
    pub unconfirmed_by: Vec<String>,
    /// Limits of the validation, such as unresolved imports.
    pub notes: Vec<String>,
    /// The language model's usage, if one is configured.
    #[serde(default)]
    pub llm: Option<hintsmith_infer::llm::Usage>,
    /// Set for `Task::Explain`.
    #[serde(skip)]
    pub explanation: Option<Explanation>,
    /// Set for `Task::Mine`: by name, and then in the order of the slots.
    #[serde(skip)]
    pub labels: Vec<Label>,
}

impl Report {
    /// How many annotations of the patch did not pass.
    pub fn count_blocked_in_patch(&self) -> usize {
        self.withheld.iter().filter(|entry| entry.is_included).count()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Suggestion {
    pub path: String,
    /// The function or variable, such as `Shelf.describe`.
    pub entity: String,
    /// Lines count from 1 and include the last.
    pub start_line: u32,
    pub end_line: u32,
    /// Replaces those lines. Its lines end in LF, and the last has no line ending.
    pub replacement: String,
    /// Orders `suggestions` and `signature_diffs` together. The lowest is the most useful.
    pub rank: usize,
    pub annotations: Vec<Annotation>,
}

/// A complete signature that a suggestion cannot apply, usually because it needs an import.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignatureDiff {
    pub signature: Suggestion,
    /// The lines that `signature` replaces, in the format of its `replacement`.
    pub original: String,
    /// The imports, and then the type variables, that the patch adds for it, one line each.
    pub imports: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Annotation {
    pub entity: String,
    /// A parameter's name, `return`, or a variable's name.
    pub slot: String,
    /// Where the entity is in the original file.
    pub line: u32,
    /// The type as it is written.
    pub text: String,
    pub confidence: f32,
    /// It is below the threshold, and is offered because it completes its signature.
    pub is_uncertain: bool,
    /// The most direct reason comes first.
    pub evidence: Vec<Reason>,
}

/// One item of evidence, for a reader.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reason {
    /// Plain text with code in backticks. It quotes the repository, so escape it.
    pub text: String,
    pub location: Option<Location>,
}

/// A line of an original file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Location {
    pub path: String,
    pub line: u32,
}

impl Reason {
    /// Appends the location to the text, without its path if that is `current_path`.
    pub fn format_with_location(&self, current_path: &str) -> String {
        match &self.location {
            Some(Location { path, line }) if path == current_path => {
                format!("{} (line {line})", self.text)
            }
            Some(Location { path, line }) => format!("{} ({path}:{line})", self.text),
            None => self.text.clone(),
        }
    }
}

impl From<String> for Reason {
    fn from(text: String) -> Self {
        Self { text, location: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FilePatch {
    pub path: String,
    /// There is no such file yet, and `old_bytes` is empty.
    #[serde(default)]
    pub is_new: bool,
    /// The file as it was read, and as it should be, in its own encoding.
    pub old_bytes: Vec<u8>,
    pub new_bytes: Vec<u8>,
    /// The same, decoded for display.
    pub old_text: String,
    pub new_text: String,
    pub annotations: Vec<Annotation>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UntypedFunction {
    pub path: String,
    pub line: u32,
    pub entity: String,
    /// Its empty slots: `return`, or a parameter's name with its stars.
    pub slots: Vec<String>,
}

/// A high-confidence type that was rejected.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Withheld {
    pub path: String,
    pub annotation: Annotation,
    pub reason: String,
    /// A code change at the error's location with which the type would pass.
    pub fix: Option<String>,
    /// It is in the patch anyway, because of `include_blocked`.
    pub is_included: bool,
}

impl Withheld {
    pub fn format_reason_with_fix(&self) -> String {
        let fix = self.fix.as_ref().map(|fix| format!(" (fix: {fix})"));
        format!("{}{}", self.reason, fix.unwrap_or_default())
    }
}

/// A function or variable that gets no inline annotation, because the program may read it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Protected {
    pub path: String,
    pub line: u32,
    pub entity: String,
    pub reason: String,
}

/// A file that could not be analysed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Skipped {
    pub path: String,
    pub reason: String,
}
