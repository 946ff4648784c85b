//! Builds `Report` fixtures, for testing the code that consumes a report.

use hintsmith_engine::{Annotation, FilePatch, Report, SignatureDiff, Suggestion};

/// Its return type is `Iterator[str]`.
pub const NEEDS_IMPORT: &str = "def iter_paths():\n    yield 'a'\n";
/// Only its return type can be inferred.
pub const PARTIAL: &str = "def double(n: int, zork):\n    zork.frobnicate()\n    return n * 2\n";

/// A file of functions with these names, two lines each.
pub fn build_source(names: &[impl AsRef<str>]) -> String {
    names.iter().map(|name| format!("def {}():\n    return 1\n", name.as_ref())).collect()
}

/// Suggests `-> int` for each `def name():` in `text`.
pub fn build_report(path: &str, text: &str) -> Report {
    let suggestions: Vec<_> = (text.lines().zip(1..))
        .filter_map(|(text, line)| {
            let name = text.strip_prefix("def ")?.strip_suffix("():")?;
            Some(Suggestion {
                rank: 0,
                path: path.into(),
                entity: name.into(),
                start_line: line,
                end_line: line,
                replacement: format!("def {name}() -> int:"),
                annotations: vec![Annotation {
                    entity: name.into(),
                    slot: "return".into(),
                    line,
                    text: "int".into(),
                    confidence: 0.95,
                    evidence: vec!["returns `1`".to_owned().into()],
                    ..Annotation::default()
                }],
            })
        })
        .collect();
    let patch = FilePatch {
        annotations: suggestions
            .iter()
            .flat_map(|suggestion| suggestion.annotations.clone())
            .collect(),
        ..build_file_patch(path, text.as_bytes(), text.replace("():", "() -> int:").as_bytes())
    };
    Report { suggestions, patch: vec![patch], checkers: vec!["ty".into()], ..Report::default() }
}

/// Moves the suggestion for the function `name` to `report.signature_diffs`.
pub fn convert_to_diff<'a>(
    report: &'a mut Report,
    name: &str,
    imports: &[&str],
) -> &'a mut SignatureDiff {
    let index = report.suggestions.iter().position(|suggestion| suggestion.entity == name);
    report.signature_diffs.push(SignatureDiff {
        signature: report.suggestions.remove(index.unwrap()),
        original: format!("def {name}():"),
        imports: imports.iter().map(ToString::to_string).collect(),
    });
    report.signature_diffs.last_mut().unwrap()
}

pub fn build_file_patch(path: &str, old: &[u8], new: &[u8]) -> FilePatch {
    FilePatch {
        path: path.into(),
        is_new: false,
        old_bytes: old.into(),
        new_bytes: new.into(),
        old_text: String::from_utf8_lossy(old).into(),
        new_text: String::from_utf8_lossy(new).into(),
        annotations: Vec::new(),
    }
}
