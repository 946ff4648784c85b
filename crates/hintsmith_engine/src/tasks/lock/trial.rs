//! Runs a checker on the whole project with edited settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use crate::request::Request;
use hintsmith_checker::external::{StrictEntry, StrictLists, TemporaryDirectory};
use hintsmith_checker::{Diagnostic, Environment};
use hintsmith_python::project::{FileId, Project};

type Errors = Vec<(FileId, Diagnostic)>;

pub struct Trial<'a> {
    request: &'a Request,
    project: &'a Arc<Project>,
    environment: &'a Environment,
    checker_name: &'static str,
    lists: &'a StrictLists<'a>,
    /// Passes the checker's cache from one run to the next.
    cache_directory: TemporaryDirectory,
    /// The errors of each run, by the files that it locked.
    results: BTreeMap<Vec<FileId>, Errors>,
    notes: Vec<String>,
}

impl<'a> Trial<'a> {
    pub fn new(
        request: &'a Request,
        project: &'a Arc<Project>,
        environment: &'a Environment,
        checker_name: &'static str,
        lists: &'a StrictLists<'a>,
    ) -> Result<Self> {
        let (cache_directory, results) = (TemporaryDirectory::new()?, BTreeMap::new());
        let notes = Vec::new();
        Ok(Self {
            request,
            project,
            environment,
            checker_name,
            lists,
            cache_directory,
            results,
            notes,
        })
    }

    pub fn into_notes(self) -> Vec<String> {
        self.notes
    }

    /// Leaves those of `entries` that have no error, and add none elsewhere, when they are locked
    /// together. Returns the reason for each of the others.
    pub fn remove_failing_entries(
        &mut self,
        entries: &mut Vec<StrictEntry>,
    ) -> Result<Vec<(FileId, String)>> {
        let mut rejections = Vec::new();
        loop {
            let mut passing = entries.clone();
            let own_rejections = self.remove_entries_with_errors(&mut passing)?;
            if self.find_new_error(&passing)?.is_none() {
                *entries = passing;
                return Ok([rejections, own_rejections].concat());
            }
            // An option such as `implicit_reexport` has its effect in the module's importers.
            let (mut passing_count, mut failing_count) = (0, passing.len());
            while failing_count - passing_count > 1 {
                let count = passing_count.midpoint(failing_count);
                match self.find_new_error(&passing[..count])? {
                    Some(_) => failing_count = count,
                    None => passing_count = count,
                }
            }
            let (file, error) =
                (passing[passing_count].file, self.find_new_error(&passing[..failing_count])?);
            rejections.push((file, format!("it would cause {}", error.unwrap_or_default())));
            // The entries that were rejected for their own errors may pass without this one.
            entries.retain(|entry| entry.file != file);
        }
    }

    fn remove_entries_with_errors(
        &mut self,
        entries: &mut Vec<StrictEntry>,
    ) -> Result<Vec<(FileId, String)>> {
        let mut rejections = Vec::new();
        while !entries.is_empty() {
            let errors = self.check_entries(entries)?.into_iter().into_group_map();
            let previous_count = entries.len();
            entries.retain(|&StrictEntry { file, .. }| {
                let Some(errors) = errors.get(&file) else { return true };
                let count = match errors.len() {
                    1 => String::new(),
                    count => format!("{count} errors, starting with "),
                };
                rejections
                    .push((file, format!("it has {count}{}", self.format_error(file, &errors[0]))));
                false
            });
            if entries.len() == previous_count {
                break;
            }
        }
        Ok(rejections)
    }

    /// The first error that the project has only if `entries` are locked.
    fn find_new_error(&mut self, entries: &[StrictEntry]) -> Result<Option<String>> {
        let errors = if entries.is_empty() { Errors::new() } else { self.check_entries(entries)? };
        if errors.is_empty() {
            return Ok(None);
        }
        let get_key =
            |(file, error): &(FileId, Diagnostic)| (*file, error.range.clone(), error.code.clone());
        let mut counts = self.check_entries(&[])?.iter().map(get_key).counts();
        let new_error = errors.iter().find(|error| {
            let count = counts.entry(get_key(error)).or_default();
            count.checked_sub(1).map(|rest| *count = rest).is_none()
        });
        Ok(new_error.map(|(file, error)| self.format_error(*file, error)))
    }

    fn check_entries(&mut self, entries: &[StrictEntry]) -> Result<Errors> {
        let key = entries.iter().map(|entry| entry.file).collect_vec();
        if let Some(errors) = self.results.get(&key) {
            return Ok(errors.clone());
        }
        let (project, environment, mut request) =
            (self.project, self.environment, self.request.clone());
        let settings = &mut request.settings.checker_files;
        *settings = self.lists.add_trial_entries(settings, entries)?;
        let selection = request.select_checkers(&project.root, environment)?;
        let mut checkers = selection.installed.into_iter();
        let checker = (checkers.find(|checker| checker.get_name() == self.checker_name))
            .context("the edited settings select another checker")?;
        let mut checker =
            checker.prepare_whole_project(project.clone(), environment, selection.limits)?;
        let mut result = checker.check_original(Some(self.cache_directory.as_path()))?;
        if let Some(reason) = result.abort_reason {
            bail!("it stopped early: {reason}");
        }
        self.notes = checker.get_notes().to_vec();
        self.notes.extend(result.unresolved.format_notes(project, environment.is_search_path));
        result.errors.sort_by_key(|(file, error)| (*file, error.range.start));
        self.results.insert(key, result.errors.clone());
        Ok(result.errors)
    }

    fn format_error(&self, file: FileId, error: &Diagnostic) -> String {
        let line = self.project.get_text(file)[..error.range.start].matches('\n').count() + 1;
        let Diagnostic { message, code, .. } = error;
        format!("an error at {}:{line}: {message} [{code}]", self.project[file].path)
    }
}
