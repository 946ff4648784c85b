//! reviewdog's format. Columns count UTF-8 bytes, and paths start from the current directory.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Diagnostic, RULE_ID, map_diagnostics, print_json};
use crate::cli::root::canonicalize_path;
use crate::github::markdown::{format_code, format_code_block};
use hintsmith_engine::Report;
use hintsmith_python::project::BYTE_ORDER_MARK;

pub fn print_rdjson(root: &Path, report: &Report, is_written: bool) -> Result<()> {
    let prefix = format_relative_prefix(root, &canonicalize_path(Path::new("."))?);
    // Omit partial signatures, since each diagnostic becomes a review comment.
    let diagnostics = map_diagnostics(report, is_written, |diagnostic| {
        (!diagnostic.is_partial).then(|| build_diagnostic(&prefix, diagnostic))
    });
    print_json(&json!({
        "source": {"name": "hintsmith"},
        "severity": "INFO",
        "diagnostics": diagnostics.into_iter().flatten().collect_vec(),
    }))
}

/// `root` relative to `current_directory`: empty, or with a `/` after each directory.
fn format_relative_prefix(root: &Path, current_directory: &Path) -> String {
    let mut ancestors = current_directory.ancestors().enumerate();
    match ancestors.find_map(|(depth, parent)| Some((depth, root.strip_prefix(parent).ok()?))) {
        Some((depth, relative)) => {
            let names = relative.iter().map(|name| format!("{}/", name.display())).join("");
            "../".repeat(depth) + &names
        }
        // They are on different drives.
        None => root.join("").display().to_string(),
    }
}

fn build_diagnostic(prefix: &str, diagnostic: Diagnostic) -> Value {
    let Diagnostic { path, entity, start_line, end_line, file, message, fix, .. } = diagnostic;
    let build_position = |line: u32, offset: usize| {
        let bom_length = if line == 1 && file.has_bom { BYTE_ORDER_MARK.len() } else { 0 };
        json!({"line": line, "column": bom_length + offset + 1})
    };
    let range = json!({
        "start": build_position(start_line, 0),
        "end": build_position(end_line, file.get_line_text(end_line).len()),
    });
    // reviewdog posts the message as Markdown.
    let details = format_code_block("text", &message);
    json!({
        "message": format!("Types for {}:\n\n{}", format_code(entity), details.trim_end()),
        "location": {"path": format!("{prefix}{path}"), "range": range},
        "code": {"value": RULE_ID},
        "suggestions": Vec::from_iter(fix.map(|text| json!({"range": range, "text": text}))),
    })
}
