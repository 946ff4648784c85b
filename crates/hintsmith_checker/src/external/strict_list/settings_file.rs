//! Edits a settings file by byte ranges, so that every other byte stays as it is.

use std::ops::Range;
use std::path::PathBuf;

use crate::external::settings::ConfigFiles;
use hintsmith_python::project::{CheckerFiles, PYPROJECT};
use hintsmith_python::text::{Edit, Edits};

pub(super) struct SettingsFile<'a> {
    all: &'a CheckerFiles,
    pub path: PathBuf,
    /// Without a byte-order mark, and with a final line ending unless it is empty.
    pub text: String,
    line_ending: &'static str,
}

impl<'a> SettingsFile<'a> {
    /// A file that does not exist is empty.
    pub fn new(all: &'a CheckerFiles, path: PathBuf) -> Self {
        let original = all.get_texts().get(&path).map_or("", String::as_str);
        let mut text = original.trim_start_matches('\u{feff}').to_owned();
        let has_crlf = text.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r'));
        let line_ending = if has_crlf { "\r\n" } else { "\n" };
        if lacks_final_line_ending(original) {
            text += line_ending;
        }
        Self { all, path, text, line_ending }
    }

    /// The file for a checker that has no settings: `pyproject.toml` if it exists, else `name`.
    pub fn for_new_settings(files: ConfigFiles<'a>, name: &str) -> Self {
        let name = if files.get_text(PYPROJECT).is_some() { PYPROJECT } else { name };
        Self::new(files.all, files.directory.join(name))
    }

    pub fn has_extension(&self, extension: &str) -> bool {
        self.path.extension().is_some_and(|own| own == extension)
    }

    /// All the settings files, with `edits` applied to this one.
    pub fn apply_edits(&self, mut edits: Vec<Edit>) -> CheckerFiles {
        for edit in &mut edits {
            edit.text = edit.text.replace("\r\n", "\n").replace('\n', self.line_ending);
        }
        self.replace_text(&Edits::new(edits).apply_to_range(&self.text, 0..self.text.len()))
    }

    pub fn replace_text(&self, text: &str) -> CheckerFiles {
        let original = self.all.get_texts().get(&self.path).map_or("", String::as_str);
        let mark = if original.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        let stripped =
            text.strip_suffix(self.line_ending).filter(|_| lacks_final_line_ending(original));
        self.all.with_text(self.path.clone(), format!("{mark}{}", stripped.unwrap_or(text)))
    }

    pub fn find_line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |index| index + 1)
    }

    /// The offset after the line ending.
    pub fn find_line_end(&self, offset: usize) -> usize {
        self.text[offset..].find('\n').map_or(self.text.len(), |index| offset + index + 1)
    }

    /// Adds `section` after the one whose last value ends at `offset`, and after its comments.
    pub fn insert_section_after(&self, offset: usize, section: &str) -> Edit {
        let end = self.find_line_end(offset);
        let lines = self.text[end..].split_inclusive('\n');
        let comments_end =
            end + lines.take_while(|line| is_comment(line)).map(str::len).sum::<usize>();
        let is_separated =
            self.text[comments_end..].lines().next().is_none_or(|line| line.trim().is_empty());
        let offset = if is_separated { comments_end } else { end };
        let is_after_blank = self.text[..offset].lines().last().is_none_or(str::is_empty);
        let before = if is_after_blank { "" } else { "\n" };
        let after = if is_separated { "" } else { "\n" };
        create_edit(offset..offset, format!("{before}{section}{after}"))
    }

    /// Adds `section` before the one whose header is at `offset`, and before its comments.
    pub fn insert_section_before(&self, offset: usize, section: &str) -> Edit {
        let start = self.find_line_start(offset);
        let lines = self.text[..start].split_inclusive('\n').rev();
        let start = start - lines.take_while(|line| is_comment(line)).map(str::len).sum::<usize>();
        create_edit(start..start, format!("{section}\n"))
    }

    /// Removes the lines of `range`, and a blank line before them.
    pub fn remove_section(&self, range: Range<usize>) -> Edit {
        let start = self.find_line_start(range.start);
        let previous = self.find_line_start(start.saturating_sub(1));
        let start = if self.text[previous..start].trim().is_empty() { previous } else { start };
        create_edit(start..self.find_line_end(range.end), String::new())
    }
}

pub(super) fn create_edit(range: Range<usize>, text: String) -> Edit {
    Edit { range, text, slots: Vec::new() }
}

pub(super) fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with(['#', ';'])
}

fn lacks_final_line_ending(text: &str) -> bool {
    !text.trim_start_matches('\u{feff}').is_empty() && !text.ends_with('\n')
}
