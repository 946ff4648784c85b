//! From the hunks of one or more commits to the lines that they touch in a file's last version.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::unified::{Hunk, LineKind, split_lines};
use hintsmith_engine::ChangedFile;
use hintsmith_python::project::BYTE_ORDER_MARK;

/// Line numbers refer to the version after the last applied hunks.
#[derive(Default)]
pub struct ChangedLines<'a> {
    /// The text of added and context lines.
    visible_lines: BTreeMap<u32, &'a [u8]>,
    touched_lines: BTreeSet<u32>,
    /// The hunks of each commit, the oldest first.
    commits: Vec<Vec<Hunk<'a>>>,
    /// Whether every line counts as touched.
    pub is_whole_file: bool,
}

impl<'a> ChangedLines<'a> {
    pub fn is_empty(&self) -> bool {
        self.touched_lines.is_empty() && !self.is_whole_file
    }

    /// Adds the next commit. Returns false if its old side contradicts the earlier commits.
    pub fn apply_hunks(&mut self, hunks: &[Hunk<'a>]) -> bool {
        let mut next = Self { is_whole_file: self.is_whole_file, ..Self::default() };
        let mut deleted_lines = BTreeSet::new();
        // From each old line number on, how far lines move.
        let mut offsets = BTreeMap::from([(0, 0)]);
        for hunk in hunks {
            let (mut old_line, mut new_line) = (hunk.old_start, hunk.new_start);
            for &(kind, text) in &hunk.lines {
                if kind != LineKind::Addition {
                    if self
                        .visible_lines
                        .get(&old_line)
                        .is_some_and(|known| !is_same_line(known, text))
                    {
                        return false;
                    }
                    old_line += 1;
                }
                if kind == LineKind::Deletion {
                    deleted_lines.insert(old_line - 1);
                    next.touched_lines.insert(new_line.saturating_sub(1).max(1));
                } else {
                    next.visible_lines.insert(new_line, text);
                    next.touched_lines.extend((kind == LineKind::Addition).then_some(new_line));
                    new_line += 1;
                }
                if kind != LineKind::Context {
                    offsets.insert(old_line, i64::from(new_line) - i64::from(old_line));
                }
            }
        }
        let move_line = |line: u32| {
            let (_, offset) = offsets.range(..=line).next_back()?;
            u32::try_from(i64::from(line) + offset).ok().filter(|_| !deleted_lines.contains(&line))
        };
        next.touched_lines.extend(self.touched_lines.iter().copied().filter_map(move_line));
        for (&line, &text) in &self.visible_lines {
            next.visible_lines.extend(move_line(line).map(|line| (line, text)));
        }
        next.commits = std::mem::take(&mut self.commits);
        next.commits.push(hunks.to_vec());
        *self = next;
        true
    }

    /// The version before the hunks, given `bytes`, the version after them.
    pub fn restore_old_content(&self, bytes: &[u8]) -> Vec<u8> {
        let mut lines = Vec::from_iter(split_lines(bytes));
        for hunks in self.commits.iter().rev() {
            let (mut old_lines, mut next_line) = (Vec::new(), 1);
            let mut new_lines = lines.into_iter();
            for hunk in hunks {
                let unchanged_count = hunk.new_start.saturating_sub(next_line);
                old_lines.extend(new_lines.by_ref().take(unchanged_count as usize));
                next_line += unchanged_count;
                for &(kind, text) in &hunk.lines {
                    old_lines.extend((kind != LineKind::Addition).then_some(text));
                    if kind != LineKind::Deletion {
                        new_lines.next();
                        next_line += 1;
                    }
                }
            }
            old_lines.extend(new_lines);
            lines = old_lines;
        }
        lines.join(&b'\n')
    }

    /// Whether `bytes` is the version after the hunks.
    pub fn matches_content(&self, bytes: &[u8]) -> bool {
        let lines = Vec::from_iter(split_lines(bytes));
        self.visible_lines.iter().all(|(&number, expected)| {
            let actual = (number as usize).checked_sub(1).and_then(|index| lines.get(index));
            actual.is_some_and(|actual| is_same_line(actual, expected))
        })
    }

    /// Whether the hunks leave no line, as those of a file that `diff -N` shows as deleted.
    pub fn has_no_content(&self) -> bool {
        self.visible_lines.is_empty() && !self.is_whole_file
    }

    pub fn to_changed_file(&self, path: String) -> ChangedFile {
        if self.is_whole_file {
            return create_added_file(path);
        }
        let hunks = merge_into_ranges(self.visible_lines.keys());
        ChangedFile { path, touched: merge_into_ranges(self.touched_lines.iter()), hunks }
    }
}

/// A file in which every line is new and can take a suggestion.
pub fn create_added_file(path: String) -> ChangedFile {
    ChangedFile { hunks: vec![1..=u32::MAX], ..ChangedFile::from_whole_file(path) }
}

fn is_same_line(left: &[u8], right: &[u8]) -> bool {
    let [left, right] = [left, right]
        .map(|line| line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii_end());
    left == right
}

fn merge_into_ranges<'a>(
    ascending_lines: impl Iterator<Item = &'a u32>,
) -> Vec<RangeInclusive<u32>> {
    (ascending_lines.map(|&line| line..=line))
        .coalesce(|range, next| {
            let is_adjacent = *next.start() - 1 == *range.end();
            if is_adjacent { Ok(*range.start()..=*next.end()) } else { Err((range, next)) }
        })
        .collect()
}
