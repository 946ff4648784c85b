//! Calibrates confidences for code that was written without a type checker.
//!
//! The model learns mostly from typed code, in which a parameter has one type. Other code passes
//! `None`, a list or a file where names and uses suggest a string.

use regex::Regex;

use super::Inference;
use crate::graph::SlotId;
use crate::model::Support;
use hintsmith_python::project::Project;
use hintsmith_python::static_regex;

/// The factors for the odds of a type with that `Support`.
const SPECULATIVE_ODDS: f32 = 0.5;
const DOUBTFUL_ODDS: f32 = 0.2;
/// Fewer functions show no style.
const MIN_FUNCTIONS: usize = 30;
/// Of the functions, the fractions that are in files with any typing, and with any modern syntax.
const MIN_TYPED_FRACTION: f32 = 0.2;
const MIN_MODERN_FRACTION: f32 = 0.3;
/// A larger project is sampled.
const MAX_FILES: usize = 100;

static_regex! {
    TYPING = r"(?m)^ *(?:from|import) typing|import annotations|\) -> .+:|^@dataclass";
    /// Python 2 lacks these. Unlike annotations, they are not changed by an earlier run.
    MODERN_SYNTAX =
        r#"[ (\[=]f["'][^"'\n]*\{|async def |[ (]\*,| := |@dataclass| raise .* from [a-zN]"#;
}

/// Whether the production code has almost no typing, or predates annotations. It reads only text,
/// so that the result is the same for every request.
pub fn is_never_typed(project: &Project) -> bool {
    let files =
        project.iter_files().filter(|&file| !project[file].is_test && !project[file].is_stub());
    let texts = Vec::from_iter(files.map(|file| project.get_text(file)));
    let sample = texts.iter().step_by(texts.len().div_ceil(MAX_FILES).max(1));
    let counts = Vec::from_iter(sample.map(|text| (text, text.matches("def ").count())));
    let total: usize = counts.iter().map(|(_, count)| count).sum();
    let compute_fraction = |pattern: &Regex| {
        let matching = counts.iter().filter(|(text, _)| pattern.is_match(text));
        matching.map(|(_, count)| count).sum::<usize>() as f32 / total as f32
    };
    total >= MIN_FUNCTIONS
        && (compute_fraction(&TYPING) < MIN_TYPED_FRACTION
            || compute_fraction(&MODERN_SYNTAX) < MIN_MODERN_FRACTION)
}

impl Inference<'_> {
    /// Call it once for each ranking, after estimates are taken from it: the ranker was trained on
    /// estimates without the discount.
    pub(super) fn discount_speculative_types(&mut self, slots: &[SlotId]) {
        for slot in slots.iter().filter(|_| self.is_never_typed) {
            let Some(ranking) = self.rankings.get_mut(slot) else { continue };
            for candidate in ranking.iter_mut() {
                let odds = match candidate.support {
                    Support::Speculative => SPECULATIVE_ODDS * candidate.confidence,
                    Support::Doubtful => DOUBTFUL_ODDS * candidate.confidence,
                    Support::Proven | Support::Partial => continue,
                };
                candidate.confidence = odds / (odds + 1.0 - candidate.confidence);
            }
            ranking.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        }
    }
}
