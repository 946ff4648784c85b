//! Adds finished modules to the strict lists of the project's checkers.

mod trial;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::report::{FilePatch, Report, Skipped};
use crate::request::{Progress, Request};
use hintsmith_checker::external::{StrictEntry, StrictLists};
use hintsmith_python::coverage::Coverage;
use hintsmith_python::project::{CheckerFiles, FileId, Project};
use trial::Trial;

/// What locking does for one checker. Every finished module is in one of the lists.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CheckerLocks {
    pub checker: String,
    pub locked: Vec<String>,
    pub already_locked: Vec<String>,
    pub not_locked: Vec<Skipped>,
}

pub fn lock_paths(request: &Request, paths: &[String], progress: Progress) -> Result<Report> {
    let project = Project::from_root(&request.root, &request.settings)?;
    let coverage = Coverage::measure_project(&project, paths);
    ensure!(
        !coverage.files.is_empty(),
        "there is no Python file to lock; ignored, excluded, generated and vendored files are skipped"
    );
    let finished = coverage.iter_finished().map(|file| file.path.clone()).collect_vec();
    let report = lock_modules(request, project, &finished, progress)?;
    let skipped = coverage.skipped.into_iter();
    let skipped = skipped.map(|file| Skipped { path: file.path, reason: file.reason }).collect();
    Ok(Report { skipped, finished, ..report })
}

/// Locks the modules at the paths `finished`. The report's patch has the edited settings files, by
/// their paths from the repository root.
pub fn lock_modules(
    request: &Request,
    project: Project,
    finished: &[String],
    progress: Progress,
) -> Result<Report> {
    let project = Arc::new(project);
    let environment = request.find_environment(&project.root)?;
    let selection = request.select_checkers(&project.root, &environment)?;
    ensure!(
        !selection.installed.is_empty(),
        "no checker is configured, or the setting `checker` is \"none\"; name one with \
         `--checker mypy` or `--checker pyright`, which creates its settings"
    );
    let original = &request.settings.checker_files;
    let mut report = Report { notes: selection.notes, ..Report::default() };
    let mut settings = original.clone();
    for checker in &selection.installed {
        let name = checker.get_name();
        progress(&format!("Checking with {name}"));
        let lists = StrictLists::new(checker, &project, original)?;
        let mut trial = Trial::new(request, &project, &environment, name, &lists)?;
        let (entries, locks) = select_entries(&project, &lists, &mut trial, original, finished)
            .with_context(|| format!("{name} cannot confirm the stricter settings"))?;
        settings = lists.add_entries(&settings, &entries)?;
        report.locks.push(CheckerLocks { checker: name.to_owned(), ..locks });
        report.notes.extend(trial.into_notes());
    }
    Ok(Report { patch: build_settings_patch(original, &settings), ..report })
}

fn select_entries(
    project: &Project,
    lists: &StrictLists,
    trial: &mut Trial,
    settings: &CheckerFiles,
    finished: &[String],
) -> Result<(Vec<StrictEntry>, CheckerLocks)> {
    let files = finished.iter().filter_map(|path| project.find_file(path));
    let (listable, mut rejections): (Vec<_>, Vec<(FileId, String)>) = files
        .map(|file| lists.find_entry(file).map_err(|reason| (file, reason.to_owned())))
        .partition_result();
    let collect_files =
        |entries: &[StrictEntry]| BTreeSet::from_iter(entries.iter().map(|entry| entry.file));
    let mut entries = lists.filter_unlocked(settings, &listable)?;
    let already_locked = &collect_files(&listable) - &collect_files(&entries);

    let edited = lists.add_entries(settings, &entries)?;
    let overridden = collect_files(&lists.filter_unlocked(&edited, &entries)?);
    entries.retain(|entry| !overridden.contains(&entry.file));
    let reason = "another setting for it, or a comment in it, would override the lock";
    rejections.extend(overridden.into_iter().map(|file| (file, reason.to_owned())));
    rejections.extend(trial.remove_failing_entries(&mut entries)?);

    let get_path = |file: FileId| project[file].path.clone();
    let rejections = rejections.into_iter().sorted();
    let locks = CheckerLocks {
        locked: collect_files(&entries).into_iter().map(get_path).collect(),
        already_locked: already_locked.into_iter().map(get_path).collect(),
        not_locked: rejections
            .map(|(file, reason)| Skipped { path: get_path(file), reason })
            .collect(),
        ..CheckerLocks::default()
    };
    Ok((entries, locks))
}

fn build_settings_patch(original: &CheckerFiles, edited: &CheckerFiles) -> Vec<FilePatch> {
    let patches = edited.get_texts().iter().filter_map(|(path, new_text)| {
        let old_text = original.get_texts().get(path);
        (old_text != Some(new_text)).then(|| FilePatch {
            path: path.iter().map(|name| name.to_string_lossy()).join("/"),
            is_new: old_text.is_none(),
            old_bytes: old_text.cloned().unwrap_or_default().into_bytes(),
            new_bytes: new_text.clone().into_bytes(),
            old_text: old_text.cloned().unwrap_or_default(),
            new_text: new_text.clone(),
            annotations: Vec::new(),
        })
    });
    patches.collect()
}
