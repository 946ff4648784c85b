//! The file of `annotate --answers`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::UTF_8;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use hintsmith_engine::{Answer, AnswerAddress};

const VERSION: u64 = 1;
const MAX_FILE_BYTES: u64 = 10_000_000;

/// An element of `answers`. The JSON report repeats it.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AnswerEntry {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    entity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    slot: Option<String>,
    r#type: String,
}

impl From<&Answer> for AnswerEntry {
    fn from(answer: &Answer) -> Self {
        let entry = Self { r#type: answer.text.clone(), ..Self::default() };
        match answer.address.clone() {
            AnswerAddress::Question(id) => Self { id: Some(id), ..entry },
            AnswerAddress::Slot { path, entity, slot, line } => {
                Self { path: Some(path), line, entity: Some(entity), slot: Some(slot), ..entry }
            }
        }
    }
}

fn parse_entry(value: &Value) -> Result<Answer> {
    ensure!(value.is_object(), "it is not an object");
    let AnswerEntry { id, path, line, entity, slot, r#type } = AnswerEntry::deserialize(value)?;
    let address = match (id, path, entity, slot) {
        (Some(id), None, None, None) => AnswerAddress::Question(id),
        (None, Some(path), Some(entity), Some(slot)) => {
            AnswerAddress::Slot { path, entity, slot, line }
        }
        _ => bail!("it needs either `id`, or `path`, `entity` and `slot`"),
    };
    Ok(Answer { address, text: r#type })
}

pub(super) fn read_answers(path: &Path) -> Result<Vec<Answer>> {
    let read_file = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is over 10 MB");
        // A byte-order mark selects the encoding: PowerShell writes UTF-16.
        parse_answers(&UTF_8.decode(&bytes).0)
    };
    read_file().with_context(|| format!("cannot read the answers file {}", path.display()))
}

fn parse_answers(text: &str) -> Result<Vec<Answer>> {
    ensure!(!text.trim().is_empty(), "it is empty");
    let document: Value = match serde_json::from_str(text) {
        Ok(document) => document,
        Err(error) if error.is_eof() => bail!("it is truncated: {error}"),
        Err(error) => bail!("it is not JSON: {error}"),
    };
    match (document["version"].as_u64(), document["answers"].as_array()) {
        (Some(VERSION), Some(entries)) => {
            let parse_numbered = |(entry, number): (&Value, usize)| {
                parse_entry(entry).with_context(|| format!("answer {number} is not valid"))
            };
            entries.iter().zip(1..).map(parse_numbered).collect()
        }
        (Some(version), _) if version > VERSION && document.get("answers").is_some() => {
            bail!(
                "it has version {version}, and this hintsmith reads version {VERSION}; upgrade it"
            )
        }
        _ => bail!(
            r#"it is not an answers file: expected {{"version": {VERSION}, "answers": [...]}}"#
        ),
    }
}

pub(super) fn format_answers(answers: &[Answer]) -> String {
    let entries = Vec::from_iter(answers.iter().map(AnswerEntry::from));
    format!("{:#}\n", json!({"version": VERSION, "answers": entries}))
}
