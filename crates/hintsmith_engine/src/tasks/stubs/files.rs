//! Selects the modules that get a stub, locates the stubs, and detects hand-written ones.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use ruff_python_stdlib::identifiers::is_identifier;

use super::StubText;
use super::tree::get_tree_path;
use crate::report::{FilePatch, Report, Skipped};
use crate::request::{Request, Scope};
use crate::startup::run_in_thread_pool;
use hintsmith_checker::Checker;
use hintsmith_codegen::StubHeader;
use hintsmith_python::project::{FileId, Project, Source, Substitutes, split_directory};
use hintsmith_system::paths::PathExt;

pub const HAND_WRITTEN_REASON: &str =
    "its stub was written or edited by hand, and is not overwritten";
const SCRIPT_MODULES: &[&str] = &["setup", "noxfile", "fabfile", "manage"];

pub struct StubRequest<'r> {
    pub scope: &'r Scope,
    pub output_directory: Option<&'r Path>,
}

/// Opens the project with its generated stubs hidden, so that the checker reads the sources.
pub fn open_without_generated_stubs(
    request: &Request,
    output_directory: Option<&Path>,
) -> Result<Project> {
    let project = Project::from_root(&request.root, &request.settings)?;
    let output_directory = output_directory.and_then(|directory| directory.to_real_path().ok());
    // Derive stub paths from the sources too, since git may ignore the stubs.
    let paths =
        project.iter_files().map(|file| format!("{}i", project[file].path.trim_end_matches('i')));
    let is_generated = |path: &String| {
        let has_source = |source: &str| project.find_file(source).is_some();
        read_unedited_header(&project.root.join(path)).is_some_and(|header| {
            has_source(path.trim_end_matches('i'))
                || has_source(&header.source)
                || *path == format!("{}i", header.source)
                || output_directory
                    .as_ref()
                    .is_some_and(|directory| project.root.join(path).starts_with(directory))
        })
    };
    let hidden: Substitutes = paths.filter(is_generated).map(|path| (path, None)).collect();
    if hidden.is_empty() {
        Ok(project)
    } else {
        Project::with_substitutes(&request.root, &request.settings, hidden)
    }
}

/// Whether there is a file at `path` that must not be overwritten.
pub fn is_hand_written(path: &Path) -> bool {
    path.symlink_metadata().is_ok() && read_unedited_header(path).is_none()
}

fn read_unedited_header(path: &Path) -> Option<StubHeader> {
    let is_file = path.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
    StubHeader::parse(&is_file.then(|| Source::read_file(path))?.ok()?.text)
        .filter(|header| !header.is_edited)
}

pub fn build_skipped(project: &Project, file: FileId, reason: &str) -> Skipped {
    Skipped { path: project[file].path.clone(), reason: reason.to_owned() }
}

impl StubRequest<'_> {
    fn is_named(&self, path: &str) -> bool {
        matches!(self.scope, Scope::Paths(paths) if paths.iter().any(|named| named == path))
    }
}

/// The files whose stubs are requested. For an output directory, they include the hand-written
/// stubs in packages, such as those of extension modules.
pub fn select_files(request: &StubRequest, project: &Project) -> Vec<FileId> {
    let is_copied = |file: FileId| {
        let directory = split_directory(&project[file].path).0;
        request.output_directory.is_some()
            && (request.is_named(&project[file].path)
                || project.find_file(&format!("{directory}__init__.py")).is_some())
    };
    Vec::from_iter(project.iter_files().filter(|&file| {
        request.scope.contains_path(&project[file].path)
            && (!project[file].is_stub() || is_copied(file))
            && project.is_first_party(file)
            && (request.is_named(&project[file].path) || is_library(project, file))
    }))
}

/// Those of `files` whose stubs can be generated. Adds the reasons for the others to `report`.
pub fn filter_writable(
    request: &StubRequest,
    checker: &Checker,
    mut files: Vec<FileId>,
    report: &mut Report,
) -> Vec<FileId> {
    let project = &*checker.project;
    files.retain(|&file| {
        if project.is_ignored(file) {
            let reason = "it is excluded by `# hintsmith: ignore`";
            let is_named = request.is_named(&project[file].path);
            report.skipped.extend(is_named.then(|| build_skipped(project, file, reason)));
            return false;
        }
        let destination = match request.output_directory {
            Some(directory) => {
                directory.join(get_tree_path(&project[file].module, project[file].is_package()))
            }
            None => project.root.join(format!("{}i", project[file].path)),
        };
        let is_writable = !is_hand_written(&destination);
        report
            .skipped
            .extend((!is_writable).then(|| build_skipped(project, file, HAND_WRITTEN_REASON)));
        is_writable
    });
    checker.filter_parsable(files)
}

/// Whether other code can import `file`.
fn is_library(project: &Project, file: FileId) -> bool {
    let module = &project[file].module;
    let mut packages = module.match_indices('.').map(|(dot, _)| &module[..dot]);
    let is_in_package = project[file].is_package()
        || packages.any(|package| project.find_module_file(package).is_some());
    let is_script = SCRIPT_MODULES.contains(&module.as_str())
        || project.get_text(file).starts_with("#!")
        || (module.contains('.') && !project[file].path.starts_with("src/"));
    let is_imported =
        || project.iter_files().any(|other| project.get_imports(other).contains(&file));
    !project[file].is_test
        && !module.ends_with("__main__")
        && module.split('.').all(is_identifier)
        && (is_in_package || !is_script || is_imported())
}

/// Reports those of `stubs`, which are by path, that differ from the files on disk, and the other
/// generated stubs whose source is deleted or ignored.
pub fn add_stubs_to_report(
    request: &StubRequest,
    project: &Project,
    stubs: BTreeMap<String, StubText>,
    report: &mut Report,
) -> Result<()> {
    let directory = request.output_directory.unwrap_or(&project.root);
    let current_paths = BTreeSet::from_iter(stubs.keys().cloned());
    for (path, StubText { text: mut new_text, annotations }) in stubs {
        let old = read_unedited_header(&directory.join(&path));
        if old.as_ref().map(|header| &header.checksum)
            == StubHeader::parse(&new_text).as_ref().map(|header| &header.checksum)
        {
            continue;
        }
        let old_bytes =
            if old.is_some() { std::fs::read(directory.join(&path))? } else { Vec::new() };
        let old_text = String::from_utf8_lossy(&old_bytes).into_owned();
        if old_text.contains("\r\n") {
            new_text = new_text.replace('\n', "\r\n");
        }
        let (is_new, new_bytes) = (old.is_none(), new_text.clone().into_bytes());
        report.patch.push(FilePatch {
            path,
            is_new,
            old_bytes,
            new_bytes,
            old_text,
            new_text,
            annotations,
        });
    }
    for entry in ignore::WalkBuilder::new(directory).require_git(false).build().flatten() {
        let is_stub = entry.path().extension().is_some_and(|extension| extension == "pyi");
        let Some(header) = is_stub.then(|| read_unedited_header(entry.path())).flatten() else {
            continue;
        };
        let path = entry.path().strip_prefix(directory)?.to_slash_string();
        // The directory may also contain the stubs of other projects.
        let is_of_project = match request.output_directory {
            Some(_) => header
                .source
                .rsplit_once('/')
                .is_some_and(|(parent, _)| project.root.join(parent).is_dir()),
            None => path == format!("{}i", header.source),
        };
        // A stale stub would hide the current contents of its module.
        let is_ignored =
            project.find_file(&header.source).is_some_and(|file| project.is_ignored(file));
        if is_of_project
            && !current_paths.contains(&path)
            && (is_ignored || !project.root.join(&header.source).exists())
                & request.scope.contains_path(&header.source)
        {
            report.orphans.push(path);
        }
    }
    report.orphans.sort();
    report.skipped.sort();
    Ok(())
}

/// The `py.typed` files that the outermost packages with stubs in `scope` lack once `report` is
/// written.
pub fn list_missing_markers(
    request: &Request,
    scope: &Scope,
    report: &Report,
) -> Result<BTreeSet<String>> {
    let Request { root, settings, .. } = request;
    let project = run_in_thread_pool(0, || Project::from_root(root, settings))?;
    let existing_stubs = (project
        .iter_files()
        .filter(|&file| project[file].is_stub() && project.is_first_party(file)))
    .map(|file| &project[file].path)
    .filter(|stub| scope.contains_path(stub) && !report.orphans.contains(stub));
    let markers =
        existing_stubs.chain(report.patch.iter().map(|file| &file.path)).filter_map(|stub| {
            let stub = root.join(stub);
            let packages = stub
                .ancestors()
                .skip(1)
                .take_while(|directory| directory.join("__init__.py").is_file());
            let marker = packages.last()?.join("py.typed");
            let path = marker.strip_prefix(root).ok()?.to_slash_string();
            marker.symlink_metadata().is_err().then_some(path)
        });
    Ok(markers.collect())
}
