//! Decides which new diagnostics of ty reject a type: those that a checker of the project would
//! report, and those that show the type to be wrong.

mod classification;
mod operands;
mod target_functions;

use std::collections::BTreeSet;

use super::mapping::{ErrorKey, MappedDiagnostic};
use hintsmith_checker::Snapshot;
use hintsmith_checker::external::CheckerCoverage;
use hintsmith_infer::inference::Overlay;
use hintsmith_python::project::{FileId, Project};
pub use target_functions::TargetFunctions;

pub struct DiagnosticPolicy {
    coverage: CheckerCoverage,
    targets: TargetFunctions,
    /// Every diagnostic blocks, in every file.
    pub is_strict: bool,
    /// The tolerated diagnostics of the patch that the selected checkers have confirmed. They do not
    /// see every subset of it, so for a subset any other diagnostic in their files blocks.
    pub confirmed_keys: Option<BTreeSet<ErrorKey>>,
}

impl DiagnosticPolicy {
    pub fn new(coverage: CheckerCoverage, targets: TargetFunctions, is_strict: bool) -> Self {
        Self { coverage, targets, is_strict, confirmed_keys: None }
    }

    pub fn is_blocking(
        &self,
        overlay: &Overlay,
        snapshot: &Snapshot,
        error: &MappedDiagnostic,
    ) -> bool {
        let CheckerCoverage { selected, unselected } = &self.coverage;
        let is_unconfirmed =
            self.confirmed_keys.as_ref().is_some_and(|keys| !keys.contains(&error.key));
        self.is_strict
            || unselected.contains(&error.key.file)
            || (is_unconfirmed && selected.contains(&error.key.file))
            || classification::shows_wrong_type(overlay, snapshot, &self.targets, error)
    }

    /// Whether a checker of the project checks `file`. Without a checker, production code counts.
    pub fn is_file_checked(&self, project: &Project, file: FileId) -> bool {
        let CheckerCoverage { selected, unselected } = &self.coverage;
        match selected.is_empty() && unselected.is_empty() {
            true => !project[file].is_test,
            false => selected.contains(&file) || unselected.contains(&file),
        }
    }
}
