//! Decides which slots a review or a scheduled pull request covers: those of new code, if the
//! project annotates such code or one of its tools demands it.

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::conventions::{Conventions, FileConventions};
use crate::request::{BaseFile, ChangedFile, Request, Scope, Task};
use hintsmith_checker::external::list_annotation_rules;
use hintsmith_infer::graph::SlotId;
use hintsmith_python::definitions::{
    Definition, DefinitionChange, DefinitionChanges, compare_definitions, list_definitions,
};
use hintsmith_python::project::{
    AnnotationRules, Area, FileId, ReviewScope, RuffAnnotationRules, Settings, TestPolicy,
};
use hintsmith_python::static_regex;
use hintsmith_python::syntax::{Field, ModuleIndex, ModuleIndexes};

static_regex! {
    /// A comment that silences the demand for the annotations of one function.
    SUPPRESSION = r"(?m)# *(?:noqa(?::.*ANN|\s*$)|type: *ignore(?:\[[^\]\n]*no-untyped-def|\s*$))";
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SlotStatus {
    Target,
    /// The project leaves such a slot unannotated, but its type can be evidence for a target.
    Evidence,
    /// The project leaves it unannotated, and it returns `None`.
    Omitted,
    OutOfScope,
}

/// The default makes every slot a target.
#[derive(Default)]
pub(super) struct SlotFilter {
    statuses: FxHashMap<FileId, Vec<SlotStatus>>,
}

impl SlotFilter {
    pub fn new(
        request: &Request,
        modules: &ModuleIndexes,
        scope: &Scope,
        files: &[FileId],
    ) -> Self {
        let (project, settings) = (modules.project, &request.settings);
        let base_files = match &request.task {
            Task::Review { base_files, .. } => &base_files[..],
            Task::Batch { .. } => &[],
            Task::Explain { line, .. } => return Self::from_line(modules, files, *line),
            _ => return Self::default(),
        };
        let changes = match settings.scope {
            ReviewScope::New => compare_with_base(modules, base_files),
            ReviewScope::Changed => FxHashMap::default(),
        };
        let base_texts = (base_files.iter())
            .filter_map(|file| Some((file.path.as_deref()?, file.text.as_str())))
            .collect();
        let is_adaptive = |&file: &FileId| {
            let path = project[file].path.as_str();
            follows_project(settings, project.classify_path(path))
                && changes.get(path).is_none_or(|changes| !changes.is_empty())
        };
        let adaptive_files = Vec::from_iter(files.iter().copied().filter(is_adaptive));
        let conventions = (!adaptive_files.is_empty())
            .then(|| Conventions::new(project, &base_texts, &adaptive_files));
        let mut ruff_rules = RuffAnnotationRules::new(&project.root);
        let mut rules = FxHashMap::from_iter(adaptive_files.iter().map(|&file| {
            let (path, text) = (&project[file].path, project.get_text(file));
            (file, Vec::from_iter(ruff_rules.find_rules(path, text)))
        }));
        for (file, entry) in
            list_annotation_rules(project, &settings.checker_files, &adaptive_files)
        {
            rules.entry(file).or_default().push(entry);
        }
        let statuses = files.par_iter().map(|&file| {
            let path = project[file].path.as_str();
            let (rules, changes) = (rules.get(&file), changes.get(path));
            let filter = FileFilter {
                module: &modules[file],
                lines: scope.find_change(path),
                changes,
                conventions: (rules.and(conventions.as_ref()))
                    .map(|conventions| conventions.get_file_conventions(file)),
                rules: rules.map_or(&[], Vec::as_slice),
            };
            (file, filter.compute_statuses())
        });
        Self { statuses: statuses.collect() }
    }

    fn from_line(modules: &ModuleIndexes, files: &[FileId], line: u32) -> Self {
        let statuses = files.iter().map(|&file| {
            let mut statuses = vec![SlotStatus::OutOfScope; modules[file].slots.len()];
            for index in list_slots_at_line(&modules[file], line) {
                statuses[index] = SlotStatus::Target;
            }
            (file, statuses)
        });
        Self { statuses: statuses.collect() }
    }

    pub fn get_status(&self, slot: SlotId) -> SlotStatus {
        self.statuses.get(&slot.file).map_or(SlotStatus::Target, |statuses| statuses[slot.index])
    }
}

/// The slots of the variable first assigned on `line`, or else of the enclosing function.
pub fn list_slots_at_line(module: &ModuleIndex, line: u32) -> Vec<usize> {
    let contains_line = |&slot: &usize| {
        let entity = module.get_entity_node(slot);
        let first = entity.get_decorators().next().unwrap_or(entity).get_line();
        !module.is_local(slot)
            && (first..=module.tree.get_line_number(entity.end() - 1)).contains(&line)
    };
    (0..module.slots.len())
        .filter(contains_line)
        .max_set_by_key(|&slot| module.get_entity_node(slot).id)
}

fn follows_project(settings: &Settings, area: Area) -> bool {
    match area {
        Area::Tests => settings.tests == TestPolicy::Auto,
        _ => settings.scope == ReviewScope::New,
    }
}

fn compare_with_base<'a>(
    modules: &ModuleIndexes,
    base_files: &'a [BaseFile],
) -> FxHashMap<&'a str, DefinitionChanges> {
    let texts = Vec::from_iter(base_files.iter().map(|base| {
        let file = base.path.as_ref().and_then(|path| modules.project.find_file(path));
        (base.text.as_str(), file.map_or("", |file| modules.project.get_text(file)))
    }));
    let changes = base_files.iter().zip(compare_definitions(&texts));
    changes.filter_map(|(base, changes)| Some((base.path.as_deref()?, changes))).collect()
}

/// A field that is `None` excludes no slot.
struct FileFilter<'a> {
    module: &'a ModuleIndex<'a>,
    lines: Option<&'a ChangedFile>,
    changes: Option<&'a DefinitionChanges>,
    conventions: Option<FileConventions<'a>>,
    rules: &'a [AnnotationRules],
}

impl FileFilter<'_> {
    fn compute_statuses(&self) -> Vec<SlotStatus> {
        let module = self.module;
        let definitions = list_definitions(module.tree.text);
        let mut statuses = Vec::new();
        while let Some(slot) = module.slots.get(statuses.len()) {
            let (first, entity) = (statuses.len(), module.get_entity_node(statuses.len()));
            let last =
                slot.get_function().map_or(first, |id| module.functions[id].get_return_slot());
            let name = slot.get_function().and(entity.field(Field::Name));
            let offset = name.unwrap_or(module.get_node(slot.anchor)).start();
            let last_line = module.tree.get_line_number(entity.end().saturating_sub(1));
            let is_touched =
                self.lines.is_none_or(|lines| lines.touches_lines(entity.get_line()..=last_line));
            let entity_statuses = (definitions.binary_search_by_key(&offset, |entry| entry.offset))
                .ok()
                .filter(|_| is_touched)
                .and_then(|index| self.classify_slots(&definitions[index], first, last));
            statuses.extend(entity_statuses.into_iter().flatten());
            statuses.resize(last + 1, SlotStatus::OutOfScope);
        }
        statuses
    }

    /// The statuses of the slots from `first` to `last` of `definition`, if it is in scope.
    fn classify_slots(
        &self,
        definition: &Definition,
        first: usize,
        last: usize,
    ) -> Option<Vec<SlotStatus>> {
        let change = match self.changes {
            Some(changes) => *changes.get(&definition.offset)?,
            None => DefinitionChange::Added,
        };
        let slots = &self.module.slots[first..=last];
        let is_conventional = |index: usize| {
            self.conventions.as_ref().is_none_or(|conventions| {
                conventions.is_annotated(definition)
                    && !(slots[index].is_return() && conventions.omits_return(definition))
            })
        };
        let is_suppressed = !self.rules.is_empty() && self.has_suppression(first, last);
        let is_demanded = |index: usize, is_typed: bool| {
            let mut rules = self.rules.iter().filter(|_| !is_suppressed);
            rules.any(|rules| rules.demands_annotation(definition, &slots[index], is_typed))
        };
        let is_typed = (0..slots.len()).any(|index| {
            slots[index].annotation.is_some() || is_conventional(index) || is_demanded(index, false)
        });
        // The author chose which slots to annotate, which only a tool's demand overrules.
        let has_annotation = slots.iter().any(|slot| slot.annotation.is_some());
        let lacks_demanded = (0..slots.len())
            .any(|index| slots[index].annotation.is_none() && is_demanded(index, has_annotation));
        if change == DefinitionChange::Reannotated && !lacks_demanded {
            return None;
        }
        let statuses = (0..slots.len()).map(|index| {
            if is_conventional(index) || is_demanded(index, is_typed) {
                SlotStatus::Target
            } else if slots[index].is_return() && definition.returns_none {
                SlotStatus::Omitted
            } else {
                SlotStatus::Evidence
            }
        });
        Some(statuses.collect())
    }

    fn has_suppression(&self, first: usize, last: usize) -> bool {
        let (module, tree) = (self.module, &self.module.tree);
        let end = tree.get_line_end(module.get_node(module.slots[last].anchor).end());
        SUPPRESSION.is_match(&tree.text[module.get_entity_node(first).start()..end])
    }
}
