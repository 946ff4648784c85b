//! The text report. All repository text passes through `escape_control_characters`.

use std::io::{Result, Write};

use anstream::AutoStream;
use anstream::stream::{AsLockedWrite, RawStream};
use anstyle::{AnsiColor, Style};
use console::Term;
use itertools::Itertools;
use similar::{ChangeTag, TextDiff};
use textwrap::WordSplitter;

use crate::git::{escape_control_characters, format_count, format_typed_slot};
use hintsmith_engine::{
    Annotation, AnswerOutcome, AnswerStatus, FilePatch, Protected, Report, SlotLocation,
    UntypedFunction,
};

pub(super) const ERROR: Style = AnsiColor::Red.on_default().bold();
pub(super) const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub(super) const HEADING: Style = Style::new().bold();
pub(super) const DIMMED: Style = Style::new().dimmed();
const REMOVED: Style = AnsiColor::Red.on_default();
const ADDED: Style = AnsiColor::Green.on_default();
pub(super) const TYPE: Style = AnsiColor::Cyan.on_default();

const MAX_UNTYPED_FUNCTIONS: usize = 10;
/// The column at which the code of a changed line starts.
const EVIDENCE_INDENT: usize = 8;
const CONTINUATION_INDENT: usize = 2;

pub(super) trait TextOutput: Write {
    /// The column at which text wraps. `None` for a file or a pipe, unless `COLUMNS` is set.
    fn get_width(&self) -> Option<usize>;

    /// Writes `text` as one paragraph. A word is never split, so that paths stay usable.
    fn write_wrapped(&mut self, indent: usize, text: &str) -> Result<()> {
        let first_indent = " ".repeat(indent);
        let Some(width) = self.get_width() else { return writeln!(self, "{first_indent}{text}") };
        let next_indent = " ".repeat(indent + CONTINUATION_INDENT);
        let options = textwrap::Options::new(width)
            .initial_indent(&first_indent)
            .subsequent_indent(&next_indent)
            .break_words(false)
            .word_splitter(WordSplitter::NoHyphenation);
        writeln!(self, "{}", textwrap::fill(text, options))
    }
}

impl<S: RawStream + AsLockedWrite> TextOutput for AutoStream<S> {
    fn get_width(&self) -> Option<usize> {
        let columns = std::env::var("COLUMNS").ok().and_then(|value| value.parse().ok());
        columns.filter(|&columns| columns > 0).or_else(|| {
            let terminals = self.is_terminal().then(|| [Term::stdout(), Term::stderr()])?;
            terminals.iter().find_map(Term::size_checked).map(|(_, columns)| columns.into())
        })
    }
}

/// Each file's changed lines, with the evidence below the lines that it is for.
pub(super) fn write_changes(out: &mut impl TextOutput, report: &Report) -> Result<()> {
    report.patch.iter().try_for_each(|file| write_file_changes(out, file))
}

fn write_file_changes(out: &mut impl TextOutput, file: &FilePatch) -> Result<()> {
    writeln!(out, "{HEADING}{}{HEADING:#}", escape_control_characters(&file.path))?;
    let diff = TextDiff::from_lines(&file.old_text, &file.new_text);
    let groups = diff.grouped_ops(0);
    let mut annotations =
        file.annotations.iter().sorted_by_key(|annotation| annotation.line).peekable();
    for (index, group) in groups.iter().enumerate() {
        let mut last_line = 0;
        for change in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let style = if change.tag() == ChangeTag::Insert { ADDED } else { REMOVED };
            let number = change.old_index().map(|index| index + 1);
            last_line = number.unwrap_or(last_line);
            let number = number.map(|number| number.to_string()).unwrap_or_default();
            let line = escape_control_characters(change.value().trim_end_matches(['\r', '\n']));
            writeln!(out, "{DIMMED}{number:>5}{DIMMED:#} {style}{} {line}{style:#}", change.tag())?;
        }
        let is_last = index + 1 == groups.len();
        for annotation in annotations
            .peeking_take_while(|annotation| is_last || annotation.line as usize <= last_line)
        {
            write_evidence(out, &file.path, annotation)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn write_evidence(out: &mut impl TextOutput, path: &str, annotation: &Annotation) -> Result<()> {
    let slot = escape_control_characters(&format_typed_slot(annotation));
    let reasons = escape_control_characters(
        &annotation.evidence.iter().map(|reason| reason.format_with_location(path)).join("; "),
    );
    let percent = annotation.confidence * 100.0;
    let marker = match annotation.is_uncertain {
        true => format!("{WARNING}check this one:{WARNING:#} "),
        false => String::new(),
    };
    let details = format!("{percent:.0}%  {reasons}");
    let text = format!("{marker}{TYPE}{slot}{TYPE:#}  {DIMMED}{}{DIMMED:#}", details.trim_end());
    out.write_wrapped(EVIDENCE_INDENT, &text)
}

/// A label and a message for each part of the answer that was not applied.
pub(super) fn describe_outcome(outcome: &AnswerOutcome) -> Vec<(&'static str, String)> {
    let (address, text) = (&outcome.answer.address, &outcome.answer.text);
    let label = match outcome.status {
        AnswerStatus::Accepted => return Vec::new(),
        AnswerStatus::Partial | AnswerStatus::Rejected => "rejected answer",
        AnswerStatus::Unresolved => "unresolved answer",
        AnswerStatus::Unknown => "unknown answer",
        AnswerStatus::Unused => "unused answer",
    };
    if outcome.slots.is_empty() || outcome.status == AnswerStatus::Unresolved {
        let reason = outcome.reason.as_deref().unwrap_or_default();
        return vec![(label, format!("{address}: {text}: {reason}"))];
    }
    let failures = outcome.slots.iter().filter_map(|entry| {
        let (SlotLocation { path, line, entity, slot }, reason) =
            (&entry.location, entry.reason.as_ref()?);
        Some((label, format!("{path}:{line}: {entity}, {slot}: {text}: {reason}")))
    });
    failures.collect()
}

/// Writes the withheld, skipped and protected entries, the notes, and the failed answers.
pub(super) fn write_warnings(out: &mut impl TextOutput, report: &Report) -> Result<()> {
    let withheld = report.withheld.iter().map(|entry| {
        let Annotation { line, entity, .. } = &entry.annotation;
        let slot = format_typed_slot(&entry.annotation);
        let label = if entry.is_included { "blocked" } else { "withheld" };
        (
            label,
            format!("{}:{line}: {entity}, {slot}: {}", entry.path, entry.format_reason_with_fix()),
        )
    });
    let skipped =
        report.skipped.iter().map(|entry| ("skipped", format!("{}: {}", entry.path, entry.reason)));
    let notes = report.notes.iter().map(|note| ("note", note.clone()));
    let llm = report.llm.map(|usage| ("llm", usage.to_string()));
    let protected = summarize_protected(report).map(|text| ("protected", text));
    let answers = report.answers.iter().flat_map(describe_outcome);
    for (label, text) in
        withheld.chain(skipped).chain(protected).chain(notes).chain(llm).chain(answers)
    {
        let text = escape_control_characters(&text);
        out.write_wrapped(0, &format!("{WARNING}{label}:{WARNING:#} {text}"))?;
    }
    Ok(())
}

/// One line, however many there are: a web application has one for each route.
fn summarize_protected(report: &Report) -> Option<String> {
    let (Protected { path, line, entity, reason }, others) = report.protected.split_first()?;
    let (more, pronoun) = match others.len() {
        0 => (String::new(), "it"),
        count => (format!("; and {count} more, which `--format json` lists"), "them"),
    };
    Some(format!(
        "{path}:{line}: {entity}: {reason}{more}. `hintsmith stubs` can still type {pronoun}."
    ))
}

pub(super) fn write_summary(
    out: &mut impl TextOutput,
    report: &Report,
    is_written: bool,
) -> Result<()> {
    out.write_wrapped(0, &format_totals(report, is_written))?;
    write_untyped(out, &report.untyped)
}

pub(super) fn format_totals(report: &Report, is_written: bool) -> String {
    if report.patch.is_empty() {
        return "No annotations to add.".into();
    }
    let count = report.patch.iter().map(|file| file.annotations.len()).sum();
    let (annotations, files) =
        (format_count(count, "annotation"), format_count(report.patch.len(), "file"));
    let checkers = report.checkers.join(", ");
    let unconfirmed_by = report.unconfirmed_by.join(", ");
    let mut status = match report.count_blocked_in_patch() {
        0 => format!("checked by {checkers}"),
        blocked => format!("with {blocked} blocked that did not pass the checks of {checkers}"),
    };
    if !unconfirmed_by.is_empty() {
        status += &format!(", NOT confirmed by {unconfirmed_by}");
    }
    if is_written {
        return format!("Wrote {annotations} to {files}, {status}.");
    }
    if !report.suggestions.is_empty() {
        status += &format!("; {}", format_count(report.suggestions.len(), "one-click suggestion"));
    }
    let instruction = match unconfirmed_by.is_empty() {
        true => "Add them with --write.".into(),
        false => format!("--write needs a working {unconfirmed_by}, or --checker none."),
    };
    format!("{annotations} in {files}, {status}. {instruction}")
}

/// Lists the first functions that the patch leaves incomplete, with their empty slots.
fn write_untyped(out: &mut impl TextOutput, untyped: &[UntypedFunction]) -> Result<()> {
    if untyped.is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        "\n{HEADING}Still untyped: {}{HEADING:#}",
        format_count(untyped.len(), "function")
    )?;
    for UntypedFunction { path, line, entity, slots } in untyped.iter().take(MAX_UNTYPED_FUNCTIONS)
    {
        let text = format!("{path}:{line}: {entity}: {}", slots.join(", "));
        out.write_wrapped(2, &escape_control_characters(&text))?;
    }
    match untyped.len().saturating_sub(MAX_UNTYPED_FUNCTIONS) {
        0 => Ok(()),
        count => out.write_wrapped(2, &format!("and {count} more, which `--format json` lists")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl TextOutput for anstream::StripStream<Vec<u8>> {
        fn get_width(&self) -> Option<usize> {
            None
        }
    }

    #[test]
    fn evidence_follows_its_lines_and_control_characters_are_escaped() {
        let create_annotation = |line, text: &str, reason: &str| Annotation {
            entity: "f".into(),
            slot: "return".into(),
            line,
            text: text.into(),
            confidence: 0.9,
            evidence: vec![reason.to_owned().into()],
            ..Annotation::default()
        };
        let file = FilePatch {
            path: "a\x1b[2J.py".into(),
            is_new: false,
            old_bytes: Vec::new(),
            new_bytes: Vec::new(),
            old_text: "def f():  # \x07\r\n    return 1\r\ndef g():\r\n    pass\r\n".into(),
            new_text: "def f() -> int:  # \x07\r\n    return 1\r\ndef g() -> None:\r\n    pass\r\n"
                .into(),
            annotations: vec![
                create_annotation(3, "None", "no value"),
                create_annotation(1, "int", "a\nb"),
            ],
        };
        let mut out = anstream::StripStream::new(Vec::new());
        write_file_changes(&mut out, &file).unwrap();
        let expected = r"a\u{1b}[2J.py
    1 - def f():  # \u{7}
      + def f() -> int:  # \u{7}
        -> int  90%  a\nb

    3 - def g():
      + def g() -> None:
        -> None  90%  no value

";
        assert_eq!(String::from_utf8(out.into_inner()).unwrap(), expected);
    }
}
