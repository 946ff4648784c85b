//! Limits a checker's work to the code in which edits can change a diagnostic.

mod propagation;
mod stripping;
mod summary;

use std::borrow::Cow;
use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::FileOverrides;
use super::source_files::compute_import_closure;
use crate::Diagnostic;
use hintsmith_python::project::{FileId, Project};
use hintsmith_python::static_regex;
use propagation::{Exports, Module, propagate_edits};
use stripping::StrippedBodies;
use summary::ModuleSummary;

static_regex! {
    CHECK_UNTYPED_COMMENT = r"# mypy:.*(?:check.untyped|strict)";
}

/// For each file, the offsets of the entities that may get an annotation.
pub type EditOffsets = BTreeMap<FileId, Vec<usize>>;

/// What a checker does with function bodies, in ascending order of work.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum BodyChecking {
    /// It skips those of unannotated functions.
    Annotated,
    All,
    /// It also infers return types from them, so none can be stripped.
    Inferred,
}

/// The default prunes nothing.
#[derive(Default)]
pub(crate) struct Pruning {
    /// The files that the project checks and in which a diagnostic can change, in ascending order.
    pub affected: Vec<FileId>,
    /// The other files that the project checks.
    unaffected: FxHashSet<FileId>,
    /// The original texts without the function bodies that need no check.
    stripped_texts: FileOverrides,
    edited_files: BTreeMap<FileId, StrippedBodies>,
}

impl Pruning {
    /// `importers` has every file to which an edit can propagate, in ascending order, and `checked`
    /// those that the project's own run reports on. `needs_imports` tells whether the checker
    /// reaches some of the affected files only through imports.
    pub(crate) fn new(
        project: &Project,
        importers: &[FileId],
        checked: FxHashSet<FileId>,
        edits: &EditOffsets,
        checking: BodyChecking,
        needs_imports: impl FnOnce(&[FileId]) -> bool,
    ) -> Self {
        let can_strip = checking != BodyChecking::Inferred;
        let mut files = importers.to_vec();
        if can_strip {
            let imported = compute_import_closure(project, importers).into_iter();
            files.extend(imported.filter(|file| importers.binary_search(file).is_err()));
        }
        // Imports can start above the project root, and then use the name of its directory.
        let root_name = project.root.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let parse_module = |&file: &FileId| {
            let text = project.get_text(file);
            let checking = match CHECK_UNTYPED_COMMENT.is_match(text) {
                true => checking.max(BodyChecking::All),
                false => checking,
            };
            let components = project[file].path.rsplit('/').chain([root_name]);
            let offsets = edits.get(&file).cloned().unwrap_or_default();
            Module::new(components, ModuleSummary::from_text(text), checking, offsets)
        };
        let mut modules: Vec<_> = files.par_iter().map(parse_module).collect();
        let exports = propagate_edits(&mut modules[..importers.len()]);

        let affected = importers.iter().zip(&modules);
        let affected = affected
            .filter(|(file, module)| checked.contains(file) && module.needs_check(&exports));
        let affected = Vec::from_iter(affected.map(|(&file, _)| file));
        // Imports in functions form the largest cycles, and mypy checks a cycle as a whole.
        let keeps_imports = needs_imports(&affected);
        let mut pruning = Self { affected, ..Self::default() };
        for (index, (&file, module)) in files.iter().zip(&modules).enumerate() {
            // A new import can make the checker report on a file that the project does not check.
            if can_strip && checked.contains(&file) {
                let exports = if index < importers.len() { &exports } else { &Exports::default() };
                let text = project.get_text(file);
                let bodies =
                    StrippedBodies::new(text, module.iter_functions(exports), keeps_imports);
                pruning.stripped_texts.insert(file, bodies.strip_text(text, &module.summary));
                pruning.edited_files.extend(module.is_edited().then_some((file, bodies)));
            }
        }
        pruning.unaffected = checked;
        pruning.unaffected.retain(|file| pruning.affected.binary_search(file).is_err());
        pruning
    }

    /// The text of `file` for the checker, from `edited_text` or else from the original.
    pub(crate) fn strip_file<'a>(
        &'a self,
        project: &'a Project,
        file: FileId,
        edited_text: Option<&'a str>,
    ) -> Cow<'a, str> {
        match (edited_text, self.edited_files.get(&file)) {
            (Some(text), Some(bodies)) => {
                bodies.strip_text(text, &ModuleSummary::from_text(text)).into()
            }
            (Some(text), None) => text.into(),
            (None, _) => {
                self.stripped_texts.get(&file).map_or(project.get_text(file), String::as_str).into()
            }
        }
    }

    /// A run sees an unaffected file only if it is imported, so its old errors could seem new.
    /// A new import adds an error there only by closing an import cycle.
    pub(crate) fn may_be_new(&self, file: FileId, error: &Diagnostic) -> bool {
        !self.unaffected.contains(&file)
            || error.code == "has-type"
            || error.message.contains("cyclic definition")
    }
}
