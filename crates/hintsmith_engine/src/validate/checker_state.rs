//! One external checker with its baseline and the results of its runs.

use std::collections::hash_map::Entry;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use super::baseline::Baseline;
use super::mapping::MappedDiagnostic;
use super::repair_loop::{IncompleteRun, Outcome, wrap_failure};
use hintsmith_checker::external::{
    CheckResult, CheckerFailure, ExternalChecker, FileOverrides, InvalidOutput,
};
use hintsmith_infer::inference::Overlay;
use hintsmith_python::project::FileId;
use hintsmith_python::text::Edits;

pub struct CheckerState {
    pub external: ExternalChecker,
    pub baseline: Baseline,
    /// By the digest of the checked texts. Bisection relies on one result for each input.
    results: FxHashMap<[u8; 32], CheckResult>,
}

impl CheckerState {
    /// `output` is the result for the unmodified project.
    pub fn new(external: ExternalChecker, overlay: &Overlay, output: CheckResult) -> Self {
        let mut state =
            Self { external, baseline: Baseline::default(), results: FxHashMap::default() };
        state.baseline.add_errors(state.find_new_errors_in_original(overlay, output));
        state
    }

    /// Checks those of `inputs` that have no result yet, two at a time, for later calls to find.
    pub fn prefetch_results(&mut self, inputs: &[&FileOverrides]) -> Result<()> {
        let pending = inputs.iter().filter(|texts| !texts.is_empty());
        let pending = pending.map(|&texts| (compute_digest(texts), texts));
        let pending = pending.filter(|(digest, _)| !self.results.contains_key(digest));
        let name = self.external.get_name();
        for (first, second) in pending.unique_by(|entry| entry.0).tuples().collect_vec() {
            let results = self.external.check_concurrently([first.1, second.1]);
            let Some(results) = results.map_err(|error| wrap_failure(name, error))? else { break };
            for (digest, result) in [first.0, second.0].into_iter().zip(results) {
                match result {
                    Ok(output) if output.abort_reason.is_none() => {
                        self.results.insert(digest, output);
                    }
                    Err(error) if !error.is::<InvalidOutput>() => {
                        return Err(wrap_failure(name, error));
                    }
                    // `check_overlay` retries and reports it.
                    _ => {}
                }
            }
            self.external.preload_process()?;
        }
        Ok(())
    }

    /// The errors that `edited` would gain if every function were checked. They only guide the
    /// search, so a failed run has none.
    pub fn find_latent_errors(
        &mut self,
        overlay: &Overlay,
        edited: &[FileId],
    ) -> Vec<MappedDiagnostic> {
        let output = self.external.enable_untyped_checks(edited).and_then(|texts| {
            let prefetched = self.results.remove(&compute_digest(&texts));
            prefetched.or_else(|| self.external.check_project(&texts).ok())
        });
        self.find_new_errors_in_original(overlay, output.unwrap_or_default())
    }

    /// `texts` are the overlay's modified files.
    pub fn check_overlay(&mut self, overlay: &Overlay, texts: &FileOverrides) -> Result<Outcome> {
        let output = match self.results.entry(compute_digest(texts)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let output = check_with_retry(&mut self.external, texts);
                entry.insert(output.map_err(|error| wrap_failure(self.external.get_name(), error))?)
            }
        };
        let errors = output.errors.iter().map(|(file, diagnostic)| {
            MappedDiagnostic::from_overlay(overlay, *file, diagnostic.clone())
        });
        let new_errors = self.baseline.find_new_errors(errors.collect());
        let Some(reason) = output.abort_reason.clone() else {
            return Ok(Outcome::Complete(new_errors));
        };
        let blocking_error =
            new_errors.into_iter().max_by_key(|error| reason.contains(&error.message));
        let run = IncompleteRun { checker: self.external.get_name(), reason, blocking_error };
        Ok(Outcome::Incomplete(Box::new(run)))
    }

    /// Adds to the baseline the overlay's new errors that annotations do not cause: those that
    /// a run without a cache does not repeat, and those that the unmodified project now has too.
    pub fn exclude_unstable_errors(
        &mut self,
        overlay: &Overlay,
        texts: &FileOverrides,
    ) -> Result<()> {
        let errors = self.check_overlay(overlay, texts)?.into_errors()?;
        if errors.is_empty() {
            return Ok(());
        }
        self.external.clear_cache()?;
        self.results.remove(&compute_digest(texts));
        let Outcome::Complete(repeated) = self.check_overlay(overlay, texts)? else {
            return Ok(());
        };
        self.baseline.add_unrepeated_errors(errors, &repeated);
        if repeated.is_empty() { Ok(()) } else { self.refresh_baseline(overlay) }
    }

    /// Checks the unmodified project again, and adds its errors to the baseline.
    pub fn refresh_baseline(&mut self, overlay: &Overlay) -> Result<()> {
        let context = format!("{} failed on the unmodified project", self.external.get_name());
        let output = check_with_retry(&mut self.external, &FileOverrides::new())
            .and_then(|mut output| {
                output.abort_reason.take().map_or(Ok(output), |reason| Err(anyhow!(reason)))
            })
            .map_err(|error| error.context(context).context(CheckerFailure))?;
        self.baseline.add_errors(self.find_new_errors_in_original(overlay, output));
        Ok(())
    }

    /// For an `output` whose offsets are those of the unmodified files.
    fn find_new_errors_in_original(
        &self,
        overlay: &Overlay,
        output: CheckResult,
    ) -> Vec<MappedDiagnostic> {
        let errors = output.errors.into_iter();
        let errors = errors.map(|(file, diagnostic)| {
            MappedDiagnostic::from_edits(overlay.modules, &Edits::default(), file, diagnostic)
        });
        self.baseline.find_new_errors(errors.collect())
    }
}

/// After a crash, runs once more without the cache, which may be its cause. A second crash is
/// returned as an early stop. A timeout is an error, as each further run could take as long.
fn check_with_retry(external: &mut ExternalChecker, texts: &FileOverrides) -> Result<CheckResult> {
    external.preload_process()?;
    let mut result = external.check_project(texts);
    if result.as_ref().is_err_and(|error| error.is::<InvalidOutput>()) {
        external.clear_cache()?;
        result = external.check_project(texts);
    }
    match result {
        Ok(output) => {
            let stop_reason =
                output.abort_reason.as_ref().map(|reason| format!("it stopped early: {reason}"));
            Ok(CheckResult { abort_reason: stop_reason, ..output })
        }
        Err(error) if error.is::<InvalidOutput>() => {
            Ok(CheckResult { abort_reason: Some(error.to_string()), ..CheckResult::default() })
        }
        Err(error) => Err(error),
    }
}

fn compute_digest(texts: &FileOverrides) -> [u8; 32] {
    let mut hasher = Sha256::new();
    for (file, text) in texts {
        hasher.update(file.to_index().to_le_bytes());
        hasher.update(text.len().to_le_bytes());
        hasher.update(text);
    }
    hasher.finalize().into()
}
