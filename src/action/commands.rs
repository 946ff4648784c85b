//! Workflow commands. Repository text is logged only as escaped command data, because the
//! runner would execute a workflow command in any other line.

use itertools::Itertools;

use crate::git::{escape_control_characters, format_typed_slot};
use crate::github::{format_checkers, list_signatures};
use hintsmith_engine::{Annotation, Report, Suggestion};

/// The runner's limit for one step.
const MAX_ANNOTATIONS_PER_LEVEL: usize = 10;

pub fn format_error_command(message: &str) -> String {
    format!("::error::{}", escape_data(message))
}

pub fn format_warning(message: &str) -> String {
    format!("::warning title=hintsmith::{}", escape_data(message))
}

pub(super) fn format_skipped_files(report: &Report) -> impl Iterator<Item = String> {
    report.skipped.iter().take(MAX_ANNOTATIONS_PER_LEVEL).map(|skipped| {
        let message = escape_data(&format!("Skipped {}: {}", skipped.path, skipped.reason));
        format!("::warning file={},title=hintsmith::{message}", escape_property(&skipped.path))
    })
}

/// One notice per signature, in order of priority.
pub(super) fn format_notices(report: &Report) -> Vec<String> {
    let signatures = list_signatures(report).into_iter().take(MAX_ANNOTATIONS_PER_LEVEL);
    let notices = signatures.map(|signature| {
        let Suggestion { path, entity, start_line, annotations, .. } = signature.edit;
        let types = annotations.iter().map(|annotation| describe_annotation(path, annotation));
        let imports = signature.get_imports().iter().map(|line| format!("Needs: {line}"));
        let lines = types.chain(imports).map(|line| escape_control_characters(&line));
        let message = lines.chain([format_checkers(report)]).join("\n");
        format_notice(path, *start_line, entity, &message)
    });
    notices.collect()
}

pub fn format_notice(path: &str, line: u32, entity: &str, message: &str) -> String {
    format!(
        "::notice file={},line={line},title={}::{}",
        escape_property(path),
        escape_property(&format!("Types for {entity}")),
        escape_data(message)
    )
}

/// The type and its evidence, as unescaped plain text.
pub fn describe_annotation(path: &str, annotation: &Annotation) -> String {
    let label = if annotation.is_uncertain { "Check this one: " } else { "" };
    let reasons = annotation.evidence.iter().map(|reason| reason.format_with_location(path));
    let evidence = reasons.map(|reason| format!("; {reason}")).join("");
    format!("{label}{}{evidence}", format_typed_slot(annotation))
}

fn escape_data(text: &str) -> String {
    let escaped = text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    escape_control_characters(&escaped)
}

fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_report(path: &str, function_count: u32) -> Report {
        let create_suggestion = |line| Suggestion {
            rank: line as usize,
            path: path.into(),
            entity: "f".into(),
            start_line: line,
            end_line: line,
            replacement: String::new(),
            annotations: vec![Annotation {
                entity: "f".into(),
                slot: "return".into(),
                line,
                text: "str".into(),
                confidence: 1.0,
                evidence: vec!["returns '5%\n::error::x'".to_owned().into()],
                ..Annotation::default()
            }],
        };
        let suggestions = (1..=function_count).map(create_suggestion).collect();
        Report { suggestions, checkers: vec!["ty".into()], ..Report::default() }
    }

    #[test]
    fn repository_text_is_escaped() {
        let expected = "::notice file=a%2Cb%3A%3A%0A.py,line=1,title=Types for f::\
                        -> str; returns '5%25\\n::error::x'%0AChecked by ty.";
        assert_eq!(format_notices(&create_report("a,b::\n.py", 1)), [expected]);
    }

    #[test]
    fn notices_stop_at_the_runners_limit() {
        assert_eq!(format_notices(&create_report("a.py", 12)).len(), 10);
    }
}
