//! SARIF 2.1.0. Columns count UTF-16 code units, and paths start from the repository root.

use std::path::Path;

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Diagnostic, RULE_ID, find_repository_prefix, map_diagnostics, print_json};
use hintsmith_engine::Report;

const SCHEMA_URL: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ENCODED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-');

pub fn print_sarif(root: &Path, report: &Report, is_written: bool) -> Result<()> {
    let prefix = find_repository_prefix(root);
    let rule = json!({
        "id": RULE_ID,
        "shortDescription": {"text": "A type annotation can be added"},
        "fullDescription": {"text": "A parameter, return or variable has an inferred type and no annotation."},
        "help": {"text": "Apply the fix, or run hintsmith with --write to add every annotation."},
        "defaultConfiguration": {"level": "note"},
    });
    print_json(&json!({
        "$schema": SCHEMA_URL,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "hintsmith", "version": env!("CARGO_PKG_VERSION"), "rules": [rule]}},
            "columnKind": "utf16CodeUnits",
            "results": map_diagnostics(report, is_written, |entry| build_result(&prefix, entry)),
        }],
    }))
}

fn build_result(prefix: &str, diagnostic: Diagnostic) -> Value {
    let Diagnostic { path, entity, start_line, end_line, file, message, fix, .. } = diagnostic;
    let uri = utf8_percent_encode(&format!("{prefix}{path}"), ENCODED_IN_URI).to_string();
    let artifact = json!({"uri": uri, "uriBaseId": "%SRCROOT%"});
    let region = json!({
        "startLine": start_line,
        "startColumn": 1,
        "endLine": end_line,
        "endColumn": file.get_line_text(end_line).encode_utf16().count() + 1,
    });
    let mut result = json!({
        "ruleId": RULE_ID,
        "level": "note",
        "message": {"text": escape_message(&format!("Types for {entity}:\n{message}"))},
        "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": region}}],
    });
    if let Some(text) = fix {
        let replacement = json!({"deletedRegion": region, "insertedContent": {"text": text}});
        result["fixes"] = json!([{
            "description": {"text": format!("Annotate {entity}")},
            "artifactChanges": [{"artifactLocation": artifact, "replacements": [replacement]}],
        }]);
    }
    result
}

/// In a message, `{0}` is a placeholder and `[text](target)` is a link.
fn escape_message(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}").replace("](", "] (")
}
