//! The loop that repairs annotations, guards or stubs until every validator passes.
//!
//! Each round checks once, concludes the previous round's trials, and starts one trial for every
//! error. Errors that have no repair left are bisected.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Error, Result, anyhow};
use itertools::Itertools;

use super::bisect::{Search, find_causes};
use super::mapping::{ErrorKey, MappedDiagnostic};
use hintsmith_checker::Diagnostic;
use hintsmith_checker::external::CheckerFailure;
use hintsmith_python::project::FileId;

/// How the cost of a validator's runs limits the search.
#[derive(Clone, Copy)]
pub struct CostPolicy {
    /// A run costs only as much as the code that it checks. So rounds recheck only the files with
    /// errors and remove one slot at a time, and bisection starts near the error, with unrelated
    /// function bodies stripped.
    pub is_incremental: bool,
    /// The number of slots that are removed individually for one error.
    pub max_single_slot_attempts: usize,
    /// Before this round, types are added, replaced and removed one slot at a time.
    max_single_slot_rounds: usize,
    /// A call through a table of functions can have a cause in each. After this many runs,
    /// bisection removes the remaining suspects together.
    max_suspect_runs: usize,
    /// A slot whose type is removed gets its next candidate.
    pub tries_next_candidate: bool,
}

impl CostPolicy {
    pub const INCREMENTAL: Self = Self {
        is_incremental: true,
        max_single_slot_attempts: 3,
        max_single_slot_rounds: usize::MAX,
        max_suspect_runs: 32,
        tries_next_candidate: true,
    };
    /// For an incremental validator that has exceeded its run budget. It removes more types than
    /// necessary, in fewer runs.
    pub const COARSE: Self = Self {
        max_single_slot_attempts: 1,
        max_suspect_runs: 2,
        tries_next_candidate: false,
        ..Self::INCREMENTAL
    };
    pub const WHOLE_PROJECT: Self = Self {
        is_incremental: false,
        max_single_slot_attempts: 2,
        max_single_slot_rounds: 5,
        max_suspect_runs: usize::MAX,
        tries_next_candidate: false,
    };
}

pub enum Outcome {
    /// The errors that exceed the baseline.
    Complete(Vec<MappedDiagnostic>),
    Incomplete(Box<IncompleteRun>),
}

/// A run that crashed or stopped early, and so may have omitted errors.
pub struct IncompleteRun {
    pub checker: &'static str,
    pub reason: String,
    /// The new error that stopped it, if it reported one.
    pub blocking_error: Option<MappedDiagnostic>,
}

impl Outcome {
    pub fn into_errors(self) -> Result<Vec<MappedDiagnostic>> {
        match self {
            Self::Complete(errors) => Ok(errors),
            Self::Incomplete(run) => Err(wrap_failure(run.checker, anyhow!(run.reason))),
        }
    }
}

/// Adds context to the `error` of a run on annotated code.
pub fn wrap_failure(checker: &str, error: Error) -> Error {
    error.context(format!("{checker} failed on the annotated code")).context(CheckerFailure)
}

/// A checker with its baseline. Equal inputs must have equal outcomes, except after a recheck.
pub trait Validator<Input> {
    fn get_policy(&self) -> CostPolicy;

    /// Checks at least `files`, or else the whole project.
    fn find_new_errors(
        &mut self,
        input: &mut Input,
        files: Option<&BTreeSet<FileId>>,
    ) -> Result<Outcome>;

    /// For an `error` that is present without any item.
    fn add_to_baseline(&mut self, input: &mut Input, error: &MappedDiagnostic);

    /// Adds to the baseline the new errors that are unstable, testing each error once.
    /// Returns whether it ran a checker, in which case the outcome may have changed.
    fn recheck_errors(&mut self, _input: &mut Input) -> Result<bool> {
        Ok(false)
    }

    /// Checks the unmodified project again, and adds its errors to the baseline.
    fn refresh_baseline(&mut self, _input: &mut Input) -> Result<()> {
        Ok(())
    }

    /// The errors in unchecked bodies, which any annotation of their function would expose.
    fn get_latent_errors(&mut self, _input: &Input) -> &[MappedDiagnostic] {
        &[]
    }
}

/// Repairs, each with the errors that it should fix.
pub type Plan<Repair> = BTreeMap<Repair, Vec<MappedDiagnostic>>;

/// The changes that are being validated, and the ways to repair them.
pub trait RepairSpace {
    /// The unit that bisection removes: a slot's type, a guard or a stub.
    type Item: Copy + Ord;
    type Repair: Clone + Ord;
    /// What a validator checks.
    type Input;

    /// Writes the current state without the items in `removed`. If `focus` is not empty, it may
    /// strip the function bodies that contain none of those offsets.
    fn write_input(
        &mut self,
        removed: &BTreeSet<Self::Item>,
        focus: &[(FileId, usize)],
    ) -> &mut Self::Input;

    /// Whether the input that was last written differs from the original project.
    fn has_changes(&self) -> bool;

    /// Called with the `errors` of each round. Returns the trials that made matters worse.
    fn analyze_errors(
        &mut self,
        _errors: &[MappedDiagnostic],
        _state: &RepairState<Self::Repair>,
    ) -> BTreeSet<Self::Repair> {
        BTreeSet::new()
    }

    /// Chooses at most one repair for each error, and none that has failed for it.
    fn plan_repairs(
        &mut self,
        errors: &[MappedDiagnostic],
        state: &RepairState<Self::Repair>,
        validator: &mut dyn Validator<Self::Input>,
    ) -> Plan<Self::Repair>;

    /// Whether `repair` removes so many annotations that its errors must be rechecked first.
    fn needs_recheck(&self, _repair: &Self::Repair) -> bool {
        false
    }

    fn apply_repairs(&mut self, plan: &Plan<Self::Repair>, policy: CostPolicy);

    fn undo_repair(&mut self, repair: &Self::Repair);

    /// Makes `repair` permanent. Returns further files to check in the next round.
    fn keep_repair(
        &mut self,
        _repair: &Self::Repair,
        _fixed: &[MappedDiagnostic],
        _state: &RepairState<Self::Repair>,
    ) -> Vec<FileId> {
        Vec::new()
    }

    /// All items, by descending likelihood of causing one of `errors`.
    fn sort_items(&self, errors: &[MappedDiagnostic]) -> Vec<Self::Item>;

    fn list_searches(
        &self,
        errors: &[MappedDiagnostic],
        _policy: CostPolicy,
    ) -> Vec<Search<Self::Item, ErrorKey>> {
        vec![Search::new(collect_keys(errors), self.sort_items(errors))]
    }

    /// The file and offset at which a crash that `item` causes is reported.
    fn locate_item(&self, item: Self::Item) -> (FileId, usize);

    /// Removes `item` permanently, since it causes `error`.
    fn remove_item(&mut self, item: Self::Item, error: &MappedDiagnostic, policy: CostPolicy);
}

/// The progress of one validator's loop.
pub struct RepairState<Repair> {
    pub policy: CostPolicy,
    round: usize,
    /// The repairs that are applied and not yet concluded.
    pub trials: Plan<Repair>,
    pub previous_errors: BTreeSet<ErrorKey>,
    failed: BTreeMap<ErrorKey, Vec<Repair>>,
}

impl<Repair> RepairState<Repair> {
    pub fn allows_single_slot_repairs(&self) -> bool {
        self.round < self.policy.max_single_slot_rounds
    }

    pub fn get_failed_repairs(&self, error: &MappedDiagnostic) -> &[Repair] {
        self.failed.get(&error.key).map_or(&[], Vec::as_slice)
    }
}

pub fn collect_keys(errors: &[MappedDiagnostic]) -> BTreeSet<ErrorKey> {
    errors.iter().map(|error| error.key.clone()).collect()
}

fn write_current_input<S: RepairSpace>(space: &mut S) -> &mut S::Input {
    space.write_input(&BTreeSet::new(), &[])
}

/// Leaves `space` written, in a state that passes all `validators`. They are sorted by ascending
/// cost, and each runs only on a state that passes those before it.
pub fn repair_until_valid<S: RepairSpace>(
    space: &mut S,
    validators: &mut [&mut dyn Validator<S::Input>],
) -> Result<()> {
    let Some((validator, cheaper)) = validators.split_last_mut() else { return Ok(()) };
    let (policy, (trials, previous_errors, failed)) = (validator.get_policy(), Default::default());
    let mut state = RepairState { policy, round: 0, trials, previous_errors, failed };
    let mut files = None;
    loop {
        repair_until_valid(space, cheaper)?;
        let errors = match validator.find_new_errors(write_current_input(space), files.as_ref())? {
            Outcome::Complete(errors) => errors,
            Outcome::Incomplete(run) => {
                remove_stop_causes(space, *validator, *run)?;
                continue;
            }
        };
        let policy = validator.get_policy();
        state.policy = policy;
        let had_trials = !state.trials.is_empty();
        if errors.is_empty() && !had_trials {
            match files.take() {
                Some(_) => continue,
                None => return Ok(()),
            }
        }
        let retried_files = conclude_trials(space, &mut state, &errors);
        let error_files = errors.iter().map(|error| error.key.file);
        files = policy.is_incremental.then(|| error_files.chain(retried_files).collect());
        let plan = space.plan_repairs(&errors, &state, *validator);
        // Errors with no repair left wait until the others are fixed, and until `errors` is
        // current: concluding a trial changes the state.
        let needs_bisection = plan.is_empty() && !had_trials;
        let needs_recheck =
            needs_bisection || plan.keys().any(|repair| space.needs_recheck(repair));
        if !(needs_recheck && validator.recheck_errors(write_current_input(space))?) {
            if needs_bisection {
                remove_error_causes(space, *validator, &errors)?;
            }
            space.apply_repairs(&plan, policy);
            state.trials = plan;
        }
        state.round += 1;
    }
}

/// Keeps the repairs that fixed an error and undoes the others. Returns further files to check.
fn conclude_trials<S: RepairSpace>(
    space: &mut S,
    state: &mut RepairState<S::Repair>,
    errors: &[MappedDiagnostic],
) -> Vec<FileId> {
    let regressions = space.analyze_errors(errors, state);
    state.previous_errors = collect_keys(errors);
    let mut kept = Vec::new();
    for (repair, errors) in std::mem::take(&mut state.trials) {
        let (remaining, fixed): (Vec<_>, Vec<_>) = errors.into_iter().partition(|error| {
            regressions.contains(&repair) || state.previous_errors.contains(&error.key)
        });
        // Where runs are cheap, the slot's next candidate is a suspect for the remaining errors.
        if fixed.is_empty() || !state.policy.is_incremental {
            for error in remaining {
                state.failed.entry(error.key).or_default().push(repair.clone());
            }
        }
        if fixed.is_empty() { space.undo_repair(&repair) } else { kept.push((repair, fixed)) }
    }
    kept.iter().flat_map(|(repair, fixed)| space.keep_repair(repair, fixed, state)).collect()
}

/// Removes items that cause `errors`, which are those of the input that was last written.
pub fn remove_error_causes<S: RepairSpace>(
    space: &mut S,
    validator: &mut dyn Validator<S::Input>,
    errors: &[MappedDiagnostic],
) -> Result<()> {
    let policy = validator.get_policy();
    let searches = space.list_searches(errors, policy);
    let mut run_searches = |focus: &[(FileId, usize)]| {
        find_causes(&searches, policy.max_suspect_runs, &mut |removed, keys| {
            let files = keys.iter().map(|key| key.file).collect();
            let outcome =
                validator.find_new_errors(space.write_input(removed, focus), Some(&files))?;
            Ok(collect_keys(&outcome.into_errors()?))
        })
    };
    let keys = searches.iter().flat_map(|search| &search.errors).filter(|_| policy.is_incremental);
    let focus = keys.map(|key| (key.file, key.start)).collect_vec();
    let mut causes = run_searches(&focus)?;
    // An error that depends on a stripped function body is the same whichever item is removed.
    if (causes.is_empty() || !causes.unexplained.is_empty()) && !focus.is_empty() {
        causes = run_searches(&[])?;
    }
    let errors = BTreeMap::from_iter(errors.iter().rev().map(|error| (&error.key, error)));
    for (item, key) in causes.items {
        space.remove_item(item, errors[&key], policy);
    }
    for key in causes.unexplained {
        validator.add_to_baseline(write_current_input(space), errors[&key]);
    }
    Ok(())
}

/// Removes the items with which a checker crashes or stops early. Fails if that leaves no change
/// and the checker reported no error, since the fault is then the checker's.
fn remove_stop_causes<S: RepairSpace>(
    space: &mut S,
    validator: &mut dyn Validator<S::Input>,
    run: IncompleteRun,
) -> Result<()> {
    // Fails at once if the checker no longer works on any input.
    validator.refresh_baseline(write_current_input(space))?;
    let policy = validator.get_policy();
    let search = Search::new(BTreeSet::from([()]), space.sort_items(run.blocking_error.as_slice()));
    let causes = find_causes(&[search], policy.max_suspect_runs, &mut |removed, _| {
        let outcome = validator.find_new_errors(space.write_input(removed, &[]), None)?;
        Ok(matches!(outcome, Outcome::Incomplete(_)).then_some(()).into_iter().collect())
    })?;
    for &item in causes.items.keys() {
        let error = run.blocking_error.clone().unwrap_or_else(|| {
            let (file, offset) = space.locate_item(item);
            let crash = Diagnostic::from_crash(run.checker, run.reason.clone(), offset);
            MappedDiagnostic::new(ErrorKey::new(file, offset..offset, &crash), crash, Vec::new())
        });
        space.remove_item(item, &error, policy);
    }
    write_current_input(space);
    if causes.items.is_empty() || (run.blocking_error.is_none() && !space.has_changes()) {
        return Err(wrap_failure(run.checker, anyhow!(run.reason)));
    }
    Ok(())
}
