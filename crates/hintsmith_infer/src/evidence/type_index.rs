//! An index of the classes and aliases available to the graph's files.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::aliases::AliasIndex;
use super::identifiers::split_identifier;
use super::names::NameMatches;
use super::variable_names::{VariableTypes, list_named_values};
use crate::frameworks::FrameworkIndex;
use crate::graph::{Graph, NodeRef};
use hintsmith_checker::{Checker, Memo, ResolvedSymbol, Snapshot};
use hintsmith_codegen::Aliases;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{Kind, Node};
use hintsmith_python::types::{ClassInfo, ClassLookup, QualifiedName, Type};

/// Always indexed, since code uses their instances without naming the class.
const COMMON_CLASSES: &[(&str, &str)] = &[
    ("builtins", "str"),
    ("builtins", "bytes"),
    ("builtins", "int"),
    ("builtins", "float"),
    ("builtins", "list"),
    ("builtins", "dict"),
    ("builtins", "set"),
    ("builtins", "BaseException"),
    ("typing", "IO"),
];
/// Indexed if a file imports their module.
const CLASSES_OF_MODULES: &[(&str, &[&str])] = &[
    ("argparse", &["ArgumentParser", "Namespace"]),
    ("ast", &["AST"]),
    ("asyncio", &["AbstractEventLoop", "StreamReader", "StreamWriter", "Future"]),
    ("configparser", &["ConfigParser"]),
    ("datetime", &["datetime", "date", "timedelta"]),
    ("inspect", &["Parameter", "Signature"]),
    ("logging", &["Logger", "LogRecord"]),
    ("pathlib", &["Path"]),
    ("re", &["Pattern", "Match"]),
    ("socket", &["socket"]),
    ("sqlite3", &["Connection", "Cursor"]),
    ("ssl", &["SSLContext"]),
    ("subprocess", &["Popen"]),
    ("types", &["FrameType", "TracebackType", "CodeType"]),
    ("requests", &["Response", "Session", "PreparedRequest"]),
    ("click", &["Context", "Parameter"]),
    ("numpy", &["ndarray"]),
    ("pandas", &["DataFrame", "Series"]),
    ("torch", &["Tensor"]),
];

pub struct ClassEntry {
    pub name: QualifiedName,
    pub info: Arc<ClassInfo>,
    pub words: Vec<String>,
    /// How many files in the graph define or mention it.
    pub file_count: usize,
    /// How many of the other entries inherit from it.
    pub subclass_count: usize,
}

#[derive(Default)]
pub struct TypeIndex {
    /// Sorted by name.
    pub classes: Vec<ClassEntry>,
    pub aliases: Aliases,
    pub(super) alias_index: AliasIndex,
    /// Keyed by a slot's name.
    pub(super) name_matches: Memo<String, Arc<NameMatches>>,
    pub(crate) frameworks: FrameworkIndex,
    pub(super) variable_types: VariableTypes,
    by_name: FxHashMap<QualifiedName, usize>,
    by_member: FxHashMap<Arc<str>, Vec<usize>>,
    /// By the first letter of the last word.
    by_initial: FxHashMap<char, Vec<usize>>,
    in_file: FxHashSet<(FileId, QualifiedName)>,
    /// The classes that each file defines or mentions.
    classes_by_file: FxHashMap<FileId, Vec<QualifiedName>>,
    missing_import_scores: FxHashMap<FileId, f32>,
}

impl TypeIndex {
    pub fn new(checker: &Checker, graph: &Graph) -> Self {
        let files = Vec::from_iter(graph.regions.keys().copied());
        let results = checker.map_parallel(&files, |snapshot, &file| {
            (
                collect_symbols(snapshot, graph, file),
                compute_missing_import_score(snapshot, graph, file),
            )
        });
        let named_values = checker.map_parallel(&files, |_, &file| list_named_values(graph, file));
        let variable_types = VariableTypes::new(named_values.into_iter().flatten());
        let frameworks = FrameworkIndex::new(checker, graph);
        let mut type_index = Self { frameworks, variable_types, ..Self::default() };
        let (mut classes, mut aliases) = (BTreeMap::<QualifiedName, usize>::new(), BTreeMap::new());
        for (&file, (symbols, missing)) in files.iter().zip(results) {
            type_index.missing_import_scores.insert(file, missing);
            for symbol in symbols {
                let is_new = symbol
                    .get_name()
                    .is_some_and(|name| type_index.in_file.insert((file, name.clone())));
                match symbol {
                    ResolvedSymbol::Class(name) => {
                        type_index
                            .classes_by_file
                            .entry(file)
                            .or_default()
                            .extend(is_new.then(|| name.clone()));
                        *classes.entry(name).or_default() += usize::from(is_new)
                    }
                    ResolvedSymbol::Alias(name, ty)
                        if ty.count_names() > 1
                            && !ty.contains(&|part| matches!(part, Type::Variable(_))) =>
                    {
                        drop(aliases.insert(name, ty.replace_unknown_with_any()))
                    }
                    _ => {}
                }
            }
        }
        type_index.aliases =
            aliases.iter().rev().map(|(name, ty)| (ty.clone(), name.clone())).collect();
        type_index.alias_index = AliasIndex::new(&aliases, &type_index.aliases);
        type_index.by_name = classes.keys().cloned().zip(0..).collect();
        type_index.classes =
            checker.map_parallel(&Vec::from_iter(classes), |snapshot, (name, file_count)| {
                ClassEntry {
                    name: name.clone(),
                    info: Arc::clone(snapshot.get_class_info(name)),
                    words: split_identifier(name.get_last_name()),
                    file_count: *file_count,
                    subclass_count: 0,
                }
            });
        for index in 0..type_index.classes.len() {
            let info = type_index.classes[index].info.clone();
            for member in &info.members {
                type_index.by_member.entry(member.clone()).or_default().push(index);
            }
            for base in &info.mro[1..] {
                if let Some(base) = type_index.find_class_index(base) {
                    type_index.classes[base].subclass_count += 1;
                }
            }
            if let Some(initial) =
                type_index.classes[index].words.last().and_then(|word| word.chars().next())
            {
                type_index.by_initial.entry(initial).or_default().push(index);
            }
        }
        type_index
    }

    pub(super) fn find_class_index(&self, class: &QualifiedName) -> Option<usize> {
        self.by_name.get(class).copied()
    }

    pub fn get_entry(&self, class: &QualifiedName) -> Option<&ClassEntry> {
        self.find_class_index(class).map(|index| &self.classes[index])
    }

    /// The alias for `ty`, with or without `None`.
    pub(crate) fn get_alias(&self, ty: &Type) -> Option<&QualifiedName> {
        self.alias_index.get_alias(ty)
    }

    /// From 0 to 1, rising with the number of unresolved imports in `file`.
    pub(crate) fn get_missing_import_score(&self, file: FileId) -> f32 {
        self.missing_import_scores.get(&file).copied().unwrap_or_default()
    }

    pub(crate) fn get_file_classes(&self, file: FileId) -> &[QualifiedName] {
        self.classes_by_file.get(&file).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn is_in_file(&self, file: FileId, name: &QualifiedName) -> bool {
        self.in_file.contains(&(file, name.clone()))
    }

    pub(crate) fn iter_by_member(
        &self,
        member: &str,
    ) -> impl ExactSizeIterator<Item = &ClassEntry> {
        self.by_member
            .get(member)
            .map_or(&[][..], Vec::as_slice)
            .iter()
            .map(|&index| &self.classes[index])
    }

    /// The classes whose last word has the same first letter as `word`.
    pub(crate) fn iter_by_initial(&self, word: &str) -> impl Iterator<Item = &ClassEntry> {
        let indices = word.chars().next().and_then(|initial| self.by_initial.get(&initial));
        indices.into_iter().flatten().map(|&index| &self.classes[index])
    }
}

fn collect_symbols(snapshot: &Snapshot, graph: &Graph, file: FileId) -> Vec<ResolvedSymbol> {
    let (module_index, module) = (&graph.modules[file], &graph.modules.project[file].module);
    let defined = module_index.classes.iter().filter(|class| !class.path.contains("<locals>"));
    let mut symbols: Vec<ResolvedSymbol> = defined
        .map(|class| ResolvedSymbol::Class(QualifiedName::new(module, &class.path)))
        .collect();

    let is_possible_alias = |id| {
        matches!(
            module_index.get_node(id).kind(),
            Kind::Subscript | Kind::BinaryOperator | Kind::String
        ) || module_index.get_node(id).get_last_name() == "NewType"
    };
    let variables = module_index
        .variables
        .iter()
        .filter(|(_, slot)| module_index.slots[**slot].value.is_some_and(is_possible_alias));
    let statements =
        module_index.tree.root().children().filter(|node| node.kind() == Kind::TypeAliasStatement);
    let names = variables
        .map(|(name, _)| *name)
        .chain(statements.filter_map(|node| Some(node.get_first_child()?.text())));
    symbols.extend(
        names
            .filter(|name| name.contains(char::is_uppercase))
            .filter_map(|name| snapshot.lookup_symbol(file, module, name)),
    );

    // Classes in the baseline types of the region, as class objects or as instances.
    let region = &graph.regions[&file];
    let mut seen = FxHashSet::default();
    for node in
        module_index.tree.root().walk_descendants(|node: Node| region.overlaps(|| node.range()))
    {
        let ty = graph.get_baseline_type(NodeRef::new(file, node));
        let instance = ty.get_instance_type().unwrap_or(ty);
        let name = instance.get_name().filter(|name| {
            !matches!(name.get_module(), "builtins" | "typing" | "types")
                && !name.get_path().contains(['_', '<'])
        });
        symbols.extend(name.filter(|name| seen.insert(*name)).cloned().map(ResolvedSymbol::Class));
    }
    let is_imported =
        |module: &str| module_index.imports.iter().any(|import| import.module == module);
    let imported_classes = CLASSES_OF_MODULES.iter().filter(|(module, _)| is_imported(module));
    let imported_classes = imported_classes
        .flat_map(|(module, classes)| classes.iter().map(move |class| (*module, *class)));
    symbols.extend(
        COMMON_CLASSES
            .iter()
            .copied()
            .chain(imported_classes)
            .filter_map(|(module, class)| snapshot.lookup_symbol(file, module, class)),
    );
    symbols
}

fn compute_missing_import_score(snapshot: &Snapshot, graph: &Graph, file: FileId) -> f32 {
    let is_missing = |module: &str| {
        graph.modules.project.resolve_module_file(file, module).is_none()
            && snapshot.find_module_origin(module).is_none()
    };
    let missing = graph.modules[file]
        .imports
        .iter()
        .filter(|import| !import.module.starts_with('.') && is_missing(import.module));
    1.0 - 0.7f32.powi(missing.count() as i32)
}
