//! Finds the files that a new annotation can affect, without checking the whole project.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::SlotId;
use super::affected_symbols::{
    AffectedSymbol, PropagationKind, find_derived_symbols, list_direct_symbols,
};
use hintsmith_checker::{Checker, Memo};
use hintsmith_python::project::{FileId, has_word};
use hintsmith_python::syntax::{ModuleIndexes, Node, ParameterKind, Position};
use hintsmith_python::types::QualifiedName;

/// If more files contain a member's name, only those that can hold an instance are queried.
const MAX_UNFILTERED_FILES: usize = 24;

/// The ranges that reference a name, in the original text of each file.
pub type References = BTreeMap<FileId, Vec<Range<usize>>>;

/// The results are valid only while the overlay is empty.
pub struct ImpactAnalysis<'a> {
    modules: &'a ModuleIndexes<'a>,
    /// The maximum number of files that are queried for one slot.
    max_queried: usize,
    reference_cache: Memo<(FileId, QualifiedName), Vec<Range<usize>>>,
    candidates: Memo<QualifiedName, Arc<[FileId]>>,
    dependents: Memo<&'a str, Arc<[FileId]>>,
    /// For a class, the files that can access its instances; `None` if there were too many.
    instance_files: Memo<(QualifiedName, usize), Option<Arc<References>>>,
    /// The files that may define a protocol.
    protocols: Vec<FileId>,
}

impl<'a> ImpactAnalysis<'a> {
    pub fn new(modules: &'a ModuleIndexes<'a>, max_queried: usize) -> Self {
        let (reference_cache, candidates, dependents, instance_files) = Default::default();
        let mut protocols = modules.project.find_files_with_word("Protocol");
        protocols.retain(|&file| {
            let text = modules.project.get_text(file);
            text.contains("Protocol)") || text.contains("Protocol[")
        });
        Self {
            modules,
            max_queried,
            reference_cache,
            candidates,
            dependents,
            instance_files,
            protocols,
        }
    }

    /// References to the entities of `slots`, in the nearest `max_files_each` files for each.
    pub fn find_nearby_references(
        &self,
        checker: &Checker,
        slots: &[SlotId],
        max_files_each: usize,
    ) -> References {
        let mut queries = BTreeSet::new();
        for &slot in slots {
            for (name, _) in list_direct_symbols(self.modules, &self.protocols, slot) {
                let get_path = |file: FileId| self.modules.project[file].path.bytes();
                let mut files = self.find_candidate_files(&name, slot.file).to_vec();
                files.sort_by_key(|&file| {
                    std::cmp::Reverse(
                        get_path(file).zip(get_path(slot.file)).take_while(|(a, b)| a == b).count(),
                    )
                });
                queries.extend(
                    files.into_iter().take(max_files_each).map(|file| (file, name.clone())),
                );
            }
        }
        let mut references = References::new();
        for (file, ranges) in self.query_references(checker, &Vec::from_iter(queries)) {
            references.entry(file).or_default().extend(ranges);
        }
        references
    }

    /// Every file in which the type of `slot` is observable; `None` if a file limit is exceeded.
    pub fn find_affected_files(
        &self,
        checker: &Checker,
        slot: SlotId,
        max_files: usize,
    ) -> Option<References> {
        let module = &self.modules[slot.file];
        let mut pending = list_direct_symbols(self.modules, &self.protocols, slot);
        if module.slots[slot.index].get_parameter_kind().is_some() {
            let parameter = module.get_node(module.slots[slot.index].anchor);
            pending.extend(find_derived_symbols(
                self.modules,
                slot.file,
                module.iter_reads(parameter).collect(),
                None,
                PropagationKind::Value,
            ));
        }
        self.propagate_symbols(checker, pending, self.max_queried, max_files, Some(slot))
    }

    /// If the originating `slot` is given, it is used to filter the files and the references.
    fn propagate_symbols(
        &self,
        checker: &Checker,
        mut pending: Vec<AffectedSymbol>,
        max_queried: usize,
        max_files: usize,
        slot: Option<SlotId>,
    ) -> Option<References> {
        let mut seen: FxHashSet<AffectedSymbol> = pending.iter().cloned().collect();
        let direct_symbols = slot
            .map(|slot| list_direct_symbols(self.modules, &self.protocols, slot))
            .unwrap_or_default();
        let (mut affected, mut queried) = (References::new(), BTreeSet::new());
        while let Some((name, propagation)) = pending.pop() {
            let defining_file = self.modules.project.find_module_file(name.get_module())?;
            let mut files = self.find_candidate_files(&name, defining_file).to_vec();
            if slot.is_some()
                && files.len() > MAX_UNFILTERED_FILES
                && let Some(instance_files) =
                    self.find_instance_files(checker, &name, files.len() / 3)
            {
                files.retain(|file| *file == defining_file || instance_files.contains_key(file));
            }
            queried.extend(files.iter().copied());
            if queried.len() > max_queried {
                return None;
            }
            let mut results = self.query_references(
                checker,
                &files.iter().map(|&file| (file, name.clone())).collect_vec(),
            );
            if let Some(slot) = slot.filter(|_| propagation == PropagationKind::Constructor) {
                let is_direct = direct_symbols.contains(&(name.clone(), propagation));
                results = checker.map_parallel(&results, |_, (file, ranges)| {
                    let tree = &self.modules[*file].tree;
                    let can_observe = |range: &&Range<usize>| {
                        self.may_pass(tree.find_covering_node((*range).clone()), slot, is_direct)
                    };
                    (*file, ranges.iter().filter(can_observe).cloned().collect_vec())
                });
                results.retain(|(_, ranges)| !ranges.is_empty());
            }
            for (file, ranges) in &results {
                affected.entry(*file).or_default().extend(ranges.iter().cloned());
            }
            if affected.len() > max_files {
                return None;
            }
            let derived = checker.map_parallel(&results, |_, &(file, ref ranges)| {
                let nodes = ranges
                    .iter()
                    .map(|range| self.modules[file].tree.find_covering_node(range.clone()));
                find_derived_symbols(self.modules, file, nodes.collect(), Some(&name), propagation)
            });
            pending
                .extend(derived.into_iter().flatten().filter(|symbol| seen.insert(symbol.clone())));
        }
        Some(affected)
    }

    /// Whether a reference to a function or class may pass a value to `parameter`. Under another
    /// name, as after `partial`, positions may have shifted.
    fn may_pass(&self, reference: Node, parameter: SlotId, is_direct: bool) -> bool {
        let (modules, slot) = (self.modules, parameter.get_slot(self.modules));
        let (Some(function), Some(kind)) =
            (parameter.get_function_id(modules), slot.get_parameter_kind())
        else {
            return true;
        };
        let Some(call) = reference.as_callee() else {
            let call = reference.get_receiving_call();
            return !call
                .is_some_and(|call| matches!(call.get_last_name(), "isinstance" | "issubclass"));
        };
        let position = if is_direct {
            parameter.index - function.get_function(modules).parameters.start
        } else {
            0
        };
        Position::zip_arguments(call.get_arguments()).any(|(_, passed_at)| match passed_at {
            Position::Unknown => true,
            Position::Keyword(keyword) => {
                &*keyword == slot.name || kind == ParameterKind::DoubleStar
            }
            Position::Index(index) => {
                index >= position && matches!(kind, ParameterKind::Positional | ParameterKind::Star)
            }
        })
    }

    /// `name` and `update` occur in hundreds of files, few of which access the member's class.
    fn find_instance_files(
        &self,
        checker: &Checker,
        member: &QualifiedName,
        max_queried: usize,
    ) -> Option<Arc<References>> {
        let class = QualifiedName::new(member.get_module(), member.get_path().rsplit_once('.')?.0);
        self.instance_files.get_or_compute(&(class.clone(), max_queried), || {
            self.propagate_symbols(
                checker,
                vec![(class, PropagationKind::Instances)],
                max_queried,
                max_queried,
                None,
            )
            .map(Arc::new)
        })
    }

    /// Each queried file that references the name, with the ranges of the references.
    fn query_references(
        &self,
        checker: &Checker,
        queries: &[(FileId, QualifiedName)],
    ) -> Vec<(FileId, Vec<Range<usize>>)> {
        let mut results = checker.map_files(
            queries,
            |query| query.0,
            |snapshot, query @ (file, name)| {
                (
                    *file,
                    self.reference_cache
                        .get_or_compute(query, || snapshot.find_references(*file, name)),
                )
            },
        );
        results.retain(|(_, ranges)| !ranges.is_empty());
        results
    }

    /// The files that contain `name` and can reach its definition through imports.
    fn find_candidate_files(&self, name: &QualifiedName, defining_file: FileId) -> Arc<[FileId]> {
        let project = self.modules.project;
        let find_files = || {
            let package = project[defining_file].get_top_package();
            let nearby = self
                .dependents
                .get_or_compute(&package, || project.find_dependents(package).into());
            let mut files = project.filter_by_word(nearby.iter().copied(), name.get_last_name());
            if name.get_path().contains('.') {
                // A use, or an override in a subclass.
                let patterns = [".{}", "def {}", "  {} =", "\t{} =", "  {}:", "\t{}:"]
                    .map(|pattern| pattern.replace("{}", name.get_last_name()));
                files.retain(|&file| {
                    file == defining_file
                        || patterns.iter().any(|pattern| has_word(project.get_text(file), pattern))
                });
            } else {
                let importers =
                    project.filter_name_importers(&files, name.get_last_name(), defining_file);
                let attribute = format!(".{}", name.get_last_name());
                files.retain(|file| {
                    importers.contains(file) || has_word(project.get_text(*file), &attribute)
                });
            }
            project.filter_importers(&files, defining_file).into()
        };
        self.candidates.get_or_compute(name, find_files)
    }
}
