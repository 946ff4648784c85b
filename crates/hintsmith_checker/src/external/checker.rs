//! A checker with its copies of the project, and their caches.

use std::collections::VecDeque;
use std::path::Path;
use std::{fs, io, panic, thread};

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::process::{self, Process};
use super::project_copy::ProjectCopy;
use super::runner::Runner;
use super::saved_cache::{self, copy_directory};
use super::{CheckResult, FileOverrides, Invocation, Limits};
use crate::Diagnostic;
use hintsmith_python::project::FileId;

/// Two concurrent runs take twice the memory, so larger copies get one at a time.
const MAX_CONCURRENT_SOURCE_BYTES: usize = 16 << 20;

pub struct ExternalChecker {
    name: &'static str,
    /// They run one after another, so that memory does not grow with the number of subprojects.
    runners: Vec<Runner>,
    notes: Vec<String>,
    primary: Workspace,
    /// For the second of two concurrent runs.
    secondary: Option<Workspace>,
    limits: Limits,
}

/// What one run at a time uses.
struct Workspace {
    /// Processes of the first runner that wait for their turn. Dropped before their directory.
    preloaded: VecDeque<Process>,
    project_copy: ProjectCopy,
    /// One for each runner.
    invocations: Vec<Invocation>,
}

impl ExternalChecker {
    pub(super) fn new(
        name: &'static str,
        mut runners: Vec<Runner>,
        project_copy: ProjectCopy,
        limits: Limits,
    ) -> Result<Self> {
        let primary = Workspace::new(&mut runners, project_copy)?;
        let notes = primary.invocations.iter().flat_map(|invocation| &invocation.notes);
        let notes = notes.unique().cloned().collect();
        Ok(Self { name, runners, notes, primary, secondary: None, limits })
    }

    pub fn get_name(&self) -> &'static str {
        self.name
    }

    /// Notes on the settings that were omitted.
    pub fn get_notes(&self) -> &[String] {
        &self.notes
    }

    /// Makes the next check as cold as the first.
    pub fn clear_cache(&mut self) -> Result<()> {
        self.secondary = None;
        match fs::remove_dir_all(self.primary.project_copy.get_cache_path()) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Checks the unmodified project, starting from the cache that an earlier request saved in
    /// `saved_directory`. That cache only saves time, so no failure to use it is an error.
    pub fn check_original(&mut self, saved_directory: Option<&Path>) -> Result<CheckResult> {
        let (texts, project_copy) = (&FileOverrides::new(), &self.primary.project_copy);
        // mypy caches the absolute path of an error outside its working directory.
        let is_relocatable = |runner: &Runner| {
            runner.adapter.has_cache()
                && project_copy.project_directory.starts_with(&runner.directory)
        };
        let Some(saved) = saved_directory.filter(|_| self.runners.iter().all(is_relocatable))
        else {
            return self.check_project(texts);
        };
        let (name, cache) = (self.name, project_copy.get_cache_path());
        let warm_result = match saved_cache::restore_cache(saved, name, &cache) {
            Ok(true) => match self.check_project(texts) {
                Err(error) if !error.is::<process::InvalidOutput>() => return Err(error),
                result => result.ok().filter(|result| result.abort_reason.is_none()),
            },
            _ => None,
        };
        let result = match warm_result {
            Some(result) => result,
            None => self.clear_cache().and_then(|()| self.check_project(texts))?,
        };
        saved_cache::save_cache(saved, name, &cache).ok();
        Ok(result)
    }

    /// Starts the process of a later check, so that its start-up overlaps with other work.
    /// The calling thread must outlive that check: on Linux, the process is killed when it exits.
    pub fn preload_process(&mut self) -> Result<()> {
        let (Some(runner), workspace) = (self.runners.first(), &mut self.primary) else {
            return Ok(());
        };
        let imports = runner.adapter.get_preload_code().filter(|_| runner.program.is_isolated());
        if let Some(imports) = imports {
            let prelude = format!("{imports}\nsys.stdin.read()");
            let (invocation, project_copy) = (&workspace.invocations[0], &workspace.project_copy);
            let command = runner.create_command(invocation, project_copy, &prelude)?;
            workspace.preloaded.push_back(Process::start_command(command)?);
        }
        Ok(())
    }

    pub fn check_project(&mut self, texts: &FileOverrides) -> Result<CheckResult> {
        self.primary.check_texts(self.name, &self.runners, texts, &self.limits)
    }

    /// Runs two checks at once. `None` if a checker has no cache, or memory use could be too high.
    pub fn check_concurrently(
        &mut self,
        [first, second]: [&FileOverrides; 2],
    ) -> Result<Option<[Result<CheckResult>; 2]>> {
        let Self { name, runners, primary, secondary, limits, .. } = self;
        if !runners.iter().all(|runner| runner.adapter.has_cache())
            || primary.project_copy.count_source_bytes() > MAX_CONCURRENT_SOURCE_BYTES
        {
            return Ok(None);
        }
        let secondary = match secondary {
            Some(workspace) => workspace,
            None => {
                let project_copy = primary.project_copy.copy_originals()?;
                let cache = primary.project_copy.get_cache_path();
                if cache.exists() {
                    copy_directory(&cache, &project_copy.get_cache_path())?;
                }
                secondary.insert(Workspace::new(runners, project_copy)?)
            }
        };
        // Stripping parses the texts, which needs this thread's stack.
        secondary.project_copy.apply_overrides(second)?;
        Ok(Some(thread::scope(|scope| {
            let thread = scope.spawn(|| secondary.check_texts(name, runners, second, limits));
            let result = primary.check_texts(name, runners, first, limits);
            [result, thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))]
        })))
    }

    /// The unchanged `files`, set up so that every function is checked. `None` if all already are.
    pub fn enable_untyped_checks(&self, files: &[FileId]) -> Option<FileOverrides> {
        let comment = self.runners.first()?.adapter.get_check_untyped_comment()?;
        let project = &self.primary.project_copy.project;
        let append_comment = |&file| (file, format!("{}\n{comment}\n", project.get_text(file)));
        Some(files.iter().map(append_comment).collect())
    }
}

impl Workspace {
    fn new(runners: &mut [Runner], project_copy: ProjectCopy) -> Result<Self> {
        let invocations = runners.iter_mut().map(|runner| runner.prepare_invocation(&project_copy));
        let invocations = invocations.try_collect()?;
        Ok(Self { preloaded: VecDeque::new(), project_copy, invocations })
    }

    fn check_texts(
        &mut self,
        name: &'static str,
        runners: &[Runner],
        texts: &FileOverrides,
        limits: &Limits,
    ) -> Result<CheckResult> {
        self.project_copy.apply_overrides(texts)?;
        let get_key = |(file, error): &(FileId, Diagnostic)| {
            (*file, error.range.clone(), error.code.clone(), error.message.clone())
        };
        let (mut merged, mut preloaded) = (CheckResult::default(), self.preloaded.pop_front());
        for (runner, invocation) in runners.iter().zip(&self.invocations) {
            let output = match preloaded.take() {
                Some(process) => process.wait_within(limits)?,
                None => {
                    let command = runner.create_command(invocation, &self.project_copy, "")?;
                    process::run_command(command, limits)?
                }
            };
            let result = runner.parse_result(name, &self.project_copy, &output)?;
            if result.abort_reason.is_some() {
                return Ok(result);
            }
            // A subproject's files are also checked with the settings of the project.
            let reported: FxHashSet<_> = merged.errors.iter().map(get_key).collect();
            let errors = result.errors.into_iter();
            merged.errors.extend(errors.filter(|error| !reported.contains(&get_key(error))));
            merged.unresolved.extend(&result.unresolved);
        }
        Ok(merged)
    }
}
