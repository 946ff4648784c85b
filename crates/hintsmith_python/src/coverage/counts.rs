//! Annotation counts.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

use super::list_functions;

/// The number of parameters and returns in each annotation state.
///
/// Every `def` counts, private and nested ones too, because a checker skips the body of any that
/// has no annotation. `self`, `cls`, lambdas and variables do not: checkers infer those.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CoverageCounts {
    pub typed: usize,
    /// Annotated with `Any` and nothing more. `list[Any]` is typed.
    pub any: usize,
    /// Not annotated, or annotated with typeshed's `Incomplete`.
    pub missing: usize,
}

impl CoverageCounts {
    /// The counts of one Python file. A file that nests too deeply to be checked has none.
    pub fn from_source(text: &str) -> Self {
        list_functions(text).unwrap_or_default().iter().map(|function| function.counts).sum()
    }

    /// Whether there are functions, and none lacks an annotation. `Any` is an annotation.
    pub fn is_finished(self) -> bool {
        self.missing == 0 && self.count_slots() > 0
    }

    pub fn count_slots(self) -> usize {
        self.typed + self.any + self.missing
    }

    /// The typed percentage, excluding `Any`. It is 100 if there are no slots.
    pub fn compute_percent(self) -> f64 {
        match self.count_slots() {
            0 => 100.0,
            slot_count => 100.0 * self.typed as f64 / slot_count as f64,
        }
    }

    /// Such as `66.6%`. Rounded down, so that `100.0%` means fully typed.
    pub fn format_percent(self) -> String {
        let tenths = (1000 * self.typed).checked_div(self.count_slots()).unwrap_or(1000);
        format!("{}.{}%", tenths / 10, tenths % 10)
    }
}

impl Add for CoverageCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            typed: self.typed + other.typed,
            any: self.any + other.any,
            missing: self.missing + other.missing,
        }
    }
}

impl AddAssign for CoverageCounts {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for CoverageCounts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), Add::add)
    }
}
