//! Decides which of the project's files may be edited, and explains why the others may not.

mod conventions;
mod patterns;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::files::{self, DirectoryKind, FileListing, list_parent_directories};
use super::{Area, FileId, Project, Settings, TestPolicy};
use conventions::find_conventional_exclusion;
use patterns::Patterns;

pub(crate) struct FileFilter {
    patterns: Patterns,
    listing: FileListing,
    excludes_tests: bool,
}

impl FileFilter {
    pub(crate) fn new(root: &Path, settings: &Settings, listing: FileListing) -> Result<Self> {
        let excludes_tests = settings.tests == TestPolicy::Never;
        Ok(Self { patterns: Patterns::new(root, settings, &listing)?, listing, excludes_tests })
    }
}

/// Why a file gets no annotations.
struct Exclusion {
    /// The file, or the directory (with a final `/`) that is excluded as a whole.
    path: String,
    reason: String,
    visibility: Visibility,
}

/// When an exclusion is reported.
#[derive(Clone, Copy)]
enum Visibility {
    /// The user excluded the file on purpose.
    IfNamed,
    /// A convention excludes it, which a review need not repeat for each change.
    InDirectoryRuns,
    Always,
}

impl Project {
    /// Whether annotations may be added to the file.
    pub fn is_editable(&self, file: FileId) -> bool {
        self.find_inline_exclusion(file).is_none() && self.is_first_party(file)
    }

    /// Whether a `# hintsmith: ignore` comment applies to the whole file.
    pub fn is_ignored(&self, file: FileId) -> bool {
        files::is_ignored(self.get_text(file))
    }

    /// Whether the file is first-party code that the settings do not exclude.
    pub fn is_first_party(&self, file: FileId) -> bool {
        self.find_exclusion(&self[file].path, self.get_text(file)).is_none()
    }

    /// The sorted paths of the files that can hold build, test or tool settings.
    pub(super) fn get_auxiliary_files(&self) -> &[String] {
        &self.filter.listing.auxiliary_files
    }

    pub(super) fn get_other_python_files(&self) -> &[String] {
        &self.filter.listing.other_python_files
    }

    /// The reason for each requested path that is excluded or inaccessible, but for those that
    /// the user excluded on purpose.
    pub fn list_excluded_paths(
        &self,
        is_requested: impl Fn(&str) -> bool,
        includes_conventions: bool,
    ) -> BTreeMap<String, String> {
        let requested_files = self.iter_files().filter(|&file| is_requested(&self[file].path));
        let exclusions = requested_files.filter_map(|file| {
            let text = self.get_text(file);
            let exclusion = self.find_exclusion(&self[file].path, text)?;
            let is_reported = match exclusion.visibility {
                Visibility::IfNamed => false,
                // Most migrations and build scripts have no function to annotate.
                Visibility::InDirectoryRuns => includes_conventions && text.contains("def "),
                Visibility::Always => true,
            };
            (is_reported && self.find_inline_exclusion(file).is_none())
                .then_some((exclusion.path, exclusion.reason))
        });
        let inaccessible_paths = (self.filter.listing.inaccessible_paths.iter())
            .filter(|(path, _)| is_requested(path) && self.find_exclusion(path, "").is_none())
            .map(|(path, reason)| (path.clone(), reason.clone()));
        exclusions.chain(inaccessible_paths).collect()
    }

    /// Why nothing at `path`, a file or directory that the user named, is annotated. `is_inline`
    /// is false for a run that writes stubs.
    pub fn explain_named_path(&self, path: &str, is_inline: bool) -> Option<String> {
        let find_reason = |file: FileId| {
            let exclusion = self.find_exclusion(&self[file].path, self.get_text(file));
            (exclusion.map(|exclusion| exclusion.reason))
                .or_else(|| self.find_inline_exclusion(file).filter(|_| is_inline).map(Into::into))
        };
        if let Some(file) = self.find_file(path) {
            return find_reason(file);
        }
        let directory = format!("{path}/");
        let mut files = self.iter_files().filter(|&file| self[file].path.starts_with(&directory));
        let Some(first_file) = files.next() else { return Some(self.explain_unlisted_path(path)) };
        let reason = find_reason(first_file)?;
        (files.all(|file| find_reason(file).is_some())).then(|| {
            format!("all its files are excluded, such as {}: {reason}", self[first_file].path)
        })
    }

    fn explain_unlisted_path(&self, path: &str) -> String {
        if let Some(reason) = self.filter.listing.inaccessible_paths.get(path) {
            return reason.clone();
        }
        let directory = format!("{path}/");
        let outside_directory = list_parent_directories(&directory).find_map(|parent| {
            let kind = files::classify_directory(&self.root, parent)?;
            kind.is_outside_project().then_some((parent, kind))
        });
        match outside_directory {
            Some((parent, kind)) => format!("{parent} is {}", kind.get_description()),
            None if self.root.join(path).is_dir() => {
                "it has no Python file, or git ignores them all".into()
            }
            None if self.root.join(path).symlink_metadata().is_ok() => "git ignores it".into(),
            None if path.contains(char::REPLACEMENT_CHARACTER) => {
                "its path is not valid UTF-8".into()
            }
            None => "it is not checked out".into(),
        }
    }

    fn find_inline_exclusion(&self, file: FileId) -> Option<&'static str> {
        if self[file].is_stub() {
            Some("it is a stub")
        } else if self.find_file(&format!("{}i", self[file].path)).is_some() {
            // Nothing that is written in the module could be checked.
            Some("it has a stub, which hides it from type checkers")
        } else {
            self.is_ignored(file).then_some("it has the comment `# hintsmith: ignore`")
        }
    }

    fn find_exclusion(&self, path: &str, text: &str) -> Option<Exclusion> {
        let FileFilter { patterns, listing, excludes_tests } = &self.filter;
        let create_exclusion = |path: &str, reason: &str, visibility| {
            Some(Exclusion { path: path.to_owned(), reason: reason.to_owned(), visibility })
        };
        let repository = list_parent_directories(path)
            .find_map(|directory| listing.nested_repositories.get_key_value(directory));
        if patterns.is_excluded(&self.root, path) {
            create_exclusion(path, "the setting `exclude` matches it", Visibility::IfNamed)
        } else if *excludes_tests && self.classify_path(path) == Area::Tests {
            create_exclusion(path, "the setting `tests` is \"never\"", Visibility::IfNamed)
        } else if let Some((directory, &kind)) = repository {
            let reason = format!("{directory} is {}; run hintsmith there", kind.get_description());
            let visibility = match kind {
                DirectoryKind::Submodule => Visibility::IfNamed,
                _ => Visibility::InDirectoryRuns,
            };
            create_exclusion(directory, &reason, visibility)
        } else if let Some((directory, reason)) = patterns.find_invalid_settings(path) {
            create_exclusion(directory, reason, Visibility::Always)
        } else if patterns.is_included(&self.root, path) {
            None
        } else if listing.ignored_tracked_files.contains(path) {
            let reason = "a .gitignore matches it, although git tracks it; the setting `include` overrides this";
            create_exclusion(path, reason, Visibility::Always)
        } else {
            find_conventional_exclusion(path, text)
        }
    }
}
