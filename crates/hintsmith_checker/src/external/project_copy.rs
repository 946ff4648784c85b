//! A temporary copy of the project's Python files. Converts checker positions to byte offsets.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::pruning::Pruning;
use super::{FileOverrides, TemporaryDirectory};
use hintsmith_python::project::{FileId, Project, resolve_path};
use hintsmith_system::interrupt::defer_interrupts;

pub(crate) const CACHE_DIRECTORY: &str = "cache";

/// What a checker counts columns in.
#[derive(Clone, Copy)]
pub(crate) enum ColumnUnit {
    Bytes,
    Characters,
    Utf16,
}

/// Both count from 0.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub line: usize,
    /// `None` for a whole line.
    pub column: Option<usize>,
}

pub(crate) struct ProjectCopy {
    pub project: Arc<Project>,
    /// The project root, relative to the repository root.
    pub project_directory: PathBuf,
    pub pruning: Arc<Pruning>,
    directory: TemporaryDirectory,
    overrides: FileOverrides,
    /// mypy treats a file with the same size and mtime (in seconds) as unchanged, so each
    /// version gets a distinct mtime.
    modified_time: SystemTime,
}

impl ProjectCopy {
    pub(crate) fn new(
        project: Arc<Project>,
        project_directory: &Path,
        pruning: Arc<Pruning>,
    ) -> Result<Self> {
        let copy = Self {
            project,
            project_directory: project_directory.to_owned(),
            directory: TemporaryDirectory::new()?,
            overrides: FileOverrides::new(),
            pruning,
            modified_time: SystemTime::now() - Duration::from_secs(3600),
        };
        copy.project.iter_files().try_for_each(|file| copy.write_source(file))?;
        Ok(copy)
    }

    /// Another copy, without the overrides.
    pub(crate) fn copy_originals(&self) -> Result<Self> {
        Self::new(self.project.clone(), &self.project_directory, self.pruning.clone())
    }

    pub(crate) fn count_source_bytes(&self) -> usize {
        let files = self.project.iter_files();
        files.map(|file| self.pruning.strip_file(&self.project, file, None).len()).sum()
    }

    pub(crate) fn get_cache_path(&self) -> PathBuf {
        self.get_temporary_path(CACHE_DIRECTORY)
    }

    /// The copy of the repository root, which holds only the project.
    pub(crate) fn get_root(&self) -> PathBuf {
        self.get_temporary_path("project")
    }

    pub(crate) fn get_temporary_path(&self, name: &str) -> PathBuf {
        self.directory.as_path().join(name)
    }

    /// Creates a directory under `name` that belongs to the settings in `settings_directory`.
    pub(crate) fn create_directory(
        &self,
        name: &str,
        settings_directory: &Path,
    ) -> Result<PathBuf> {
        let digest = Sha256::digest(settings_directory.as_os_str().as_encoded_bytes());
        let path = self.get_temporary_path(name).join(hex::encode(&digest[..8]));
        fs::create_dir_all(&path)?;
        Ok(path)
    }

    pub(crate) fn apply_overrides(&mut self, texts: &FileOverrides) -> Result<()> {
        let previous = std::mem::replace(&mut self.overrides, texts.clone());
        self.modified_time += Duration::from_secs(2);
        let files = previous.keys().merge(texts.keys()).dedup();
        files
            .filter(|file| previous.get(file) != texts.get(file))
            .try_for_each(|&file| self.write_source(file))
    }

    fn get_text(&self, file: FileId) -> &str {
        self.overrides.get(&file).map_or(self.project.get_text(file), String::as_str)
    }

    fn write_source(&self, file: FileId) -> Result<()> {
        let Ok(source) = &self.project[file].source else { return Ok(()) };
        let path = self.get_root().join(&self.project_directory).join(&self.project[file].path);
        let text = self.overrides.get(&file).map(String::as_str);
        let text = self.pruning.strip_file(&self.project, file, text);
        let _critical_section = defer_interrupts();
        let write_copy = || {
            path.parent().map(fs::create_dir_all).transpose()?;
            let mut copy = File::create(&path)?;
            copy.write_all(&source.encode_text(&text))?;
            copy.set_modified(self.modified_time)
        };
        write_copy().with_context(|| format!("cannot write {}", path.display()))
    }

    /// `path` is absolute, or relative to `working_directory`. `None` if it is outside the project.
    pub(crate) fn resolve_range(
        &self,
        working_directory: &Path,
        path: &str,
        start: Position,
        end: Position,
        unit: ColumnUnit,
    ) -> Option<(FileId, Range<usize>)> {
        let working_path = working_directory.join(path);
        let path = match working_path.strip_prefix(self.get_root()) {
            Ok(path) => path.to_owned(),
            Err(_) if path.starts_with("..") => resolve_path(working_directory, path)?,
            Err(_) => working_path,
        };
        let path = path.strip_prefix(&self.project_directory).ok()?;
        let file = self
            .project
            .find_file(&path.iter().map(|component| component.to_string_lossy()).join("/"))?;
        let [start, end] =
            [start, end].map(|position| to_byte_range(self.get_text(file), position, unit));
        Some((file, start.start..end.end.max(start.start)))
    }

    /// `text` without the path of the temporary directory, which differs between runs.
    pub(crate) fn strip_copy_path(&self, text: &str) -> String {
        let project_copy = self.get_root().join(&self.project_directory).join("");
        text.replace(&*project_copy.to_string_lossy(), "")
    }
}

/// The offset of a position or, if it has no column, the code on its line.
fn to_byte_range(text: &str, position: Position, unit: ColumnUnit) -> Range<usize> {
    let starts = memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1);
    let start = [0].into_iter().chain(starts).nth(position.line).unwrap_or(text.len());
    let line = text[start..].lines().next().unwrap_or_default();
    let Some(column) = position.column else {
        let code = line.split(" #").next().unwrap_or(line).trim_end();
        return start + code.len() - code.trim_start().len()..start + code.len();
    };
    let mut column_count = 0;
    let character_entry = line.char_indices().find(|(_, character)| {
        column_count += match unit {
            ColumnUnit::Bytes => character.len_utf8(),
            ColumnUnit::Characters => 1,
            ColumnUnit::Utf16 => character.len_utf16(),
        };
        column_count > column
    });
    let offset = start + character_entry.map_or(line.len(), |(offset, _)| offset);
    offset..offset
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_counted_as_each_checker_does() {
        let text = "a\r\n  f('😀é', x)  # why\r\n";
        let to_range = |column, unit| to_byte_range(text, Position { line: 1, column }, unit);
        let x = text.find('x').unwrap();
        assert_eq!(to_range(Some(14), ColumnUnit::Bytes).start, x);
        assert_eq!(to_range(Some(11), ColumnUnit::Utf16).start, x);
        assert_eq!(to_range(Some(10), ColumnUnit::Characters).start, x);
        assert_eq!(&text[to_range(None, ColumnUnit::Bytes)], "f('😀é', x)");
    }
}
