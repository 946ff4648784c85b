//! Finds the modules in which no inline annotation is safe.

mod compilers;
mod entry_points;
mod import_hooks;
mod robot;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{FileId, Project, Source};
use crate::static_regex;

static_regex! {
    /// The cell markers and headers of Databricks, Microsoft Fabric, Jupytext, VS Code and Spyder.
    NOTEBOOK_MARKER =
        r"(?m-u)^(# ?%%|# (Databricks|Fabric) notebook source|# +jupytext:|# In\[[ \d]*\]:|# <codecell>)";
    MARIMO_APP = r"(?m-u)^app = marimo\.App\(";
    QUOTED_NAME = r#"(?-u)["']([\w.]+)["']"#;
}

/// The reason for each module whose annotations a build tool, test tool or editor acts on.
#[derive(Default)]
pub(crate) struct Restrictions {
    reasons: FxHashMap<FileId, String>,
    /// The targets of the project's entry points, as `module` or `module:global`.
    entry_points: FxHashSet<String>,
    /// The names in strings of the files that use `sys.modules`.
    replaceable_modules: FxHashSet<String>,
}

impl Restrictions {
    fn collect_from_project(project: &Project) -> Self {
        let mut restrictions = Self::default();
        let notebooks = project.filter_files(|text| MARIMO_APP.is_match(text));
        restrictions.add_files(notebooks, "marimo generates this notebook's signatures");
        compilers::restrict_compiled_modules(&mut restrictions, project);
        import_hooks::restrict_hooked_modules(&mut restrictions, project);

        let read_file = |path| Some((path, Source::read_file(&project.root.join(path)).ok()?.text));
        let paths = project.get_auxiliary_files().par_iter();
        let mut robot_suites = Vec::new();
        for (path, text) in paths.filter_map(read_file).collect::<Vec<(&String, _)>>() {
            if path.ends_with(".robot") || path.ends_with(".resource") {
                robot_suites.push(text);
            } else {
                let text = strip_comments(&text);
                restrictions.entry_points.extend(entry_points::list_targets(path, &text));
                compilers::read_build_settings(&mut restrictions, project, path, &text);
                import_hooks::read_test_settings(&mut restrictions, project, path, &text);
            }
        }
        for file in project.iter_files() {
            let targets = entry_points::list_targets(&project[file].path, project.get_text(file));
            restrictions.entry_points.extend(targets);
        }
        for file in project.filter_files(|text| text.contains("sys.modules")) {
            let names = QUOTED_NAME.captures_iter(project.get_text(file));
            restrictions.replaceable_modules.extend(names.map(|name| name[1].to_owned()));
        }
        robot::restrict_libraries(&mut restrictions, project, &robot_suites);
        restrictions
    }

    /// A file keeps the first reason that it gets.
    fn add_files(&mut self, files: impl IntoIterator<Item = FileId>, reason: &str) {
        for file in files {
            self.reasons.entry(file).or_insert_with(|| reason.to_owned());
        }
    }
}

impl Project {
    /// Whether `file` consists of cells, which can run separately and in any order.
    pub fn is_notebook(&self, file: FileId) -> bool {
        NOTEBOOK_MARKER.is_match(self.get_text(file))
    }

    /// Why `file` must get no inline annotation. A stub can still type it.
    pub fn find_inline_restriction(&self, file: FileId) -> Option<String> {
        let reason = self.get_restrictions()?.reasons.get(&file);
        let reason = reason.map(|reason| format!("{reason}; `hintsmith stubs` can still type it"));
        reason.or_else(|| self[file].metadata.find_version_restriction(self.get_text(file)))
    }

    /// Whether an entry point names the global `name` of `file`, or without `name` the module.
    pub fn is_entry_point(&self, file: FileId, name: Option<&str>) -> bool {
        let module = &self[file].module;
        let target = name.map_or_else(|| module.to_string(), |name| format!("{module}:{name}"));
        self.get_restrictions()
            .is_some_and(|restrictions| restrictions.entry_points.contains(&target))
    }

    /// Whether the project may store a substitute for `module` in `sys.modules`, as tests do.
    pub fn may_replace_module(&self, module: &str) -> bool {
        self.get_restrictions()
            .is_some_and(|restrictions| restrictions.replaceable_modules.contains(module))
    }

    fn get_restrictions(&self) -> Option<&Restrictions> {
        // Not `get_or_init`: a rayon worker that waits inside it can steal a job that calls it again.
        if self.restrictions.get().is_none() {
            self.restrictions.set(Restrictions::collect_from_project(self)).ok();
        }
        self.restrictions.get()
    }
}

/// Removes whole-line comments, which all of the auxiliary formats start with `#`.
fn strip_comments(text: &str) -> String {
    text.lines().filter(|line| !line.trim_start().starts_with('#')).join("\n")
}
