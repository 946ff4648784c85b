//! Merges the recorder's shards, one for each process, into a trace.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::digests::{VariableDigests, compute_function_keys, get_decorated_definition};
use super::format::StoredName;
use super::{EntityKey, ObservedClass, ObservedFunction, ObservedType, Trace};
use hintsmith_python::project::{FileId, Project};
use hintsmith_python::syntax::{Class, FunctionIndex, ModuleIndex};
use hintsmith_python::text::split_words;
use hintsmith_python::types::QualifiedName;

/// One line of a shard. A file is identified by its index in the project.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record {
    /// The first variant, so that classes sort before the attributes that need their bases.
    Class(StoredName, ObservedClass),
    /// The file, the first line including decorators, and the name.
    Call(usize, u32, String, ObservedFunction),
    Variable(usize, String, ObservedType),
    ClassAttribute(StoredName, String, ObservedType),
    InstanceAttribute(StoredName, String, ObservedType),
    /// The file's module was imported from an installed copy with other content.
    DifferentCopy(usize),
}

pub struct MergedShards {
    pub trace: Trace,
    /// The files in whose place an installed copy with other content was imported.
    pub shadowed_paths: Vec<String>,
}

/// `project` is as it was before the traced command started.
pub fn merge_shards(project: &Project, shard_paths: &[PathBuf]) -> Result<MergedShards> {
    let mut records = BTreeSet::new();
    for path in shard_paths {
        // A killed process can leave an incomplete line.
        let bytes = fs::read(path)?;
        let lines = bytes.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        records.extend(lines.filter_map(|line| serde_json::from_slice::<Record>(line).ok()));
    }
    let files = Vec::from_iter(project.iter_files());
    let mut merger = Merger::new(project);
    let mut shadowed_paths = Vec::new();
    let source_words = LazyCell::new(|| {
        FxHashSet::from_iter(files.iter().flat_map(|&file| split_words(project.get_text(file))))
    });
    for record in records {
        match record {
            Record::Class(name, class) => merger.trace.add_class(name.0, class),
            Record::Call(index, line, name, function) => {
                if let Some(&file) = files.get(index) {
                    merger.add_call(file, line, &name, function);
                }
            }
            Record::Variable(index, name, observed) => {
                if let Some(&file) = files.get(index)
                    && merger.load_module(file).index.variables.contains_key(name.as_str())
                {
                    merger.add_variable(file, &name, observed);
                }
            }
            Record::ClassAttribute(class, name, observed) => {
                merger.add_attribute(&[class.0], &name, observed, || true);
            }
            Record::InstanceAttribute(class, name, observed) => {
                let bases = merger.trace.find_class(&class.0).map_or(&[][..], |class| &class.bases);
                let classes = [&[class.0], bases].concat();
                // A name that is in no source file is data, as after `vars(self).update(row)`.
                let is_in_source = || source_words.contains(name.as_str());
                merger.add_attribute(&classes, &name, observed, is_in_source);
            }
            Record::DifferentCopy(index) => {
                shadowed_paths.extend(files.get(index).map(|&file| project[file].path.clone()));
            }
        }
    }
    let mut trace = merger.trace;
    trace.sort_types();
    remove_unused_classes(&mut trace);
    Ok(MergedShards { trace, shadowed_paths })
}

struct Module<'a> {
    index: ModuleIndex<'a>,
    /// By first line, including decorators.
    functions: FxHashMap<u32, (FunctionIndex, EntityKey)>,
    variable_digests: VariableDigests,
}

struct Merger<'a> {
    project: &'a Project,
    files_by_module: FxHashMap<&'a str, FileId>,
    modules: BTreeMap<FileId, Module<'a>>,
    trace: Trace,
}

impl<'a> Merger<'a> {
    fn new(project: &'a Project) -> Self {
        let sources = project.iter_files().filter(|&file| !project[file].is_stub());
        let files_by_module = sources.map(|file| (project[file].module.as_str(), file)).collect();
        Self { project, files_by_module, modules: BTreeMap::new(), trace: Trace::default() }
    }

    fn load_module(&mut self, file: FileId) -> &Module<'a> {
        self.modules.entry(file).or_insert_with(|| {
            let index = ModuleIndex::new(self.project.get_text(file));
            let functions = compute_function_keys(&index).map(|(function, key)| {
                let definition = index.get_node(index.functions[function].node);
                (get_decorated_definition(definition).get_line(), (function, key))
            });
            let (functions, variable_digests) = (functions.collect(), VariableDigests::new(&index));
            Module { index, functions, variable_digests }
        })
    }

    fn add_call(&mut self, file: FileId, line: u32, name: &str, mut observed: ObservedFunction) {
        let Module { index, functions, .. } = self.load_module(file);
        let Some((function, key)) = functions.get(&line) else { return };
        let function = &index.functions[*function];
        if function.name != name {
            return;
        }
        let class = index.find_enclosing_class(index.get_node(function.node));
        let slots = &index.slots[function.parameters.clone()];
        let parameters = observed.parameters.into_iter().filter_map(|(name, types)| {
            let name = class.map_or(&*name, |class| demangle_name(&name, &index.classes[class]));
            slots.iter().any(|slot| slot.name == name).then(|| (name.to_owned(), types))
        });
        observed.parameters = parameters.collect();
        let key = key.clone();
        self.trace.add_function(&self.project[file].path, key, observed);
    }

    fn add_variable(&mut self, file: FileId, dotted_path: &str, observed: ObservedType) {
        let key = self.load_module(file).variable_digests.build_key(dotted_path);
        self.trace.add_variable(&self.project[file].path, key, vec![observed]);
    }

    /// Adds the attribute to each of `classes` that assigns it. If none assigns or defines it, it
    /// is dynamic, and goes to the first project class if `accepts_dynamic` returns true.
    fn add_attribute(
        &mut self,
        classes: &[QualifiedName],
        runtime_name: &str,
        observed: ObservedType,
        accepts_dynamic: impl Fn() -> bool,
    ) {
        let (mut owners, mut first_owner, mut is_definition) = (Vec::new(), None, false);
        for class_name in classes {
            let Some(&file) = self.files_by_module.get(class_name.get_module()) else { continue };
            let index = &self.load_module(file).index;
            for class in index.classes.iter().filter(|class| class.path == class_name.get_path()) {
                let name = demangle_name(runtime_name, class);
                let path = format!("{}.{name}", class.path);
                is_definition |= index.find_class_by_path(&path).is_some()
                    || class.methods.iter().any(|&method| index.functions[method].name == name);
                if class.attributes.contains_key(name) {
                    owners.push((file, path));
                } else {
                    first_owner.get_or_insert((file, path));
                }
            }
        }
        // Python and `enum` add names such as `__module__` and `_member_map_`.
        let is_reserved = runtime_name.starts_with('_') && runtime_name.ends_with('_');
        if owners.is_empty() && !is_definition && !is_reserved && accepts_dynamic() {
            owners.extend(first_owner);
        }
        for (file, path) in owners {
            self.add_variable(file, &path, observed.clone());
        }
    }
}

/// `__size` for `_Shelf__size` in the class `Shelf`.
fn demangle_name<'a>(name: &'a str, class: &Class) -> &'a str {
    (name.strip_prefix('_'))
        .and_then(|rest| rest.strip_prefix(class.name.trim_start_matches('_')))
        .filter(|rest| rest.starts_with("__"))
        .unwrap_or(name)
}

/// The recorder also describes the classes of receivers, and of arguments to calls that raise.
fn remove_unused_classes(trace: &mut Trace) {
    let mut used_names = FxHashSet::default();
    let mut pending: Vec<&ObservedType> =
        trace.iter_type_lists().flat_map(|types| types.iter()).collect();
    while let Some(observed) = pending.pop() {
        if let ObservedType::Instance { class, .. } | ObservedType::Class(class) = observed {
            used_names.insert(class.clone());
        }
        pending.extend(observed.iter_elements());
    }
    trace.classes.retain(|name, _| used_names.contains(name));
}
