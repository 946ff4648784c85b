//! The marker: a hidden last line in each post, which tells later runs what was posted.

use std::collections::HashMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use hintsmith_engine::{Annotation, Suggestion, compute_short_digest};

const MARKER_PREFIX: &str = "<!-- hintsmith:";
const MARKER_SUFFIX: &str = " -->";
/// Limits a marker to a third of GitHub's maximum body size.
const MAX_MARKER_WORDS: usize = 1600;

/// The number of earlier reviews and comments whose marker has each fingerprint.
pub(crate) type PostedFingerprints = HashMap<Fingerprint, usize>;

/// Identifies a slot and its type, or an entity. It has no line or commit, so it is stable across
/// rebases.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint(String);

impl Fingerprint {
    pub(crate) fn new(path: &str, annotation: &Annotation) -> Self {
        let text = normalize_annotation(&annotation.text);
        Self(compute_short_digest(&[path, &annotation.entity, &annotation.slot, &text]))
    }

    /// Only a review's body has these, so their count is the number of reviews of the entity.
    pub(super) fn from_entity(edit: &Suggestion) -> Self {
        Self(compute_short_digest(&[&edit.path, &edit.entity]))
    }
}

impl From<&str> for Fingerprint {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl AsRef<str> for Fingerprint {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

/// Moving a class turns a forward reference into a plain one, which is the same type.
pub fn normalize_annotation(text: &str) -> String {
    text.replace(|c: char| c.is_whitespace() || matches!(c, '"' | '\''), "")
}

pub(crate) fn format_marker(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let words = words.into_iter().map(|word| word.as_ref().to_owned());
    format!("{MARKER_PREFIX} {}{MARKER_SUFFIX}", words.unique().take(MAX_MARKER_WORDS).join(" "))
}

/// Only the last line counts: quoted code higher up may look like a marker.
pub(crate) fn parse_marker(body: &str) -> Option<Vec<&str>> {
    let list =
        body.trim_end().lines().last()?.strip_prefix(MARKER_PREFIX)?.strip_suffix(MARKER_SUFFIX)?;
    Some(list.split_whitespace().collect())
}
