//! The types that `hintsmith trace` observed at run time. `docs/traces.md` has the format.

mod digests;
mod format;
mod shards;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ruff_python_stdlib::identifiers::is_identifier;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use shards::{MergedShards, merge_shards};

use self::digests::{VariableDigests, compute_function_keys};
use hintsmith_python::syntax::{FunctionIndex, ModuleIndex};
use hintsmith_python::types::QualifiedName;

/// The type of one value. A project class has the name of the module that defines it, and any other
/// class its run-time name, such as `_io:StringIO` or `builtins:generator`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "format::StoredType", into = "format::StoredType")]
pub enum ObservedType {
    None,
    Instance {
        class: QualifiedName,
        /// The types of sampled elements: one list for a sequence, a set or a dictionary view, and
        /// two, of keys and of values, for a dictionary. Subclasses have them too. An empty list
        /// means an empty container, and no list that the value was not inspected.
        arguments: Vec<Vec<ObservedType>>,
    },
    /// A `builtins.tuple` of up to 8 items. A longer one, or a subclass, is an `Instance`.
    Tuple(Vec<ObservedType>),
    /// A class object.
    Class(QualifiedName),
    /// A function, a lambda, a method or a built-in function.
    Function,
}

/// The types in calls that did not raise. Each list is sorted and has no duplicates.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct ObservedFunction {
    /// By name without stars, and without the receiver. `*args` and `**kwargs` have the types of
    /// their elements. An omitted argument has the type of its default.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, Vec<ObservedType>>,
    /// For a coroutine or a generator, the values of its `return` statements.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub returns: Vec<ObservedType>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub yields: Vec<ObservedType>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "format::StoredClass", into = "format::StoredClass")]
pub struct ObservedClass {
    /// The MRO without the class itself.
    pub bases: Vec<QualifiedName>,
    /// Which members of common protocols it has, such as `__iter__` or `read`.
    pub protocols: Vec<String>,
}

/// Identifies a function or a variable of a file for as long as its code is unchanged.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct EntityKey {
    /// Such as `Shelf.describe`.
    name: String,
    digest: String,
}

#[derive(Debug, Default)]
struct ObservedFile {
    functions: BTreeMap<EntityKey, ObservedFunction>,
    variables: BTreeMap<EntityKey, Vec<ObservedType>>,
}

#[derive(Debug, Default)]
pub struct Trace {
    /// By path from the project root.
    files: BTreeMap<String, ObservedFile>,
    classes: BTreeMap<QualifiedName, ObservedClass>,
}

/// The observations of one file that apply to its current text.
#[derive(Debug, Default)]
pub struct ObservedModule<'a> {
    functions: FxHashMap<FunctionIndex, &'a ObservedFunction>,
    variables: BTreeMap<&'a str, &'a [ObservedType]>,
}

impl Trace {
    /// Merges the traces in `paths`.
    pub fn load_files(paths: &[PathBuf]) -> Result<Self> {
        let mut trace = Self::default();
        for path in paths {
            format::read_trace_file(path, &mut trace)
                .with_context(|| format!("cannot read the trace {}", path.display()))?;
        }
        trace.sort_types();
        Ok(trace)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn count_functions(&self) -> usize {
        self.files.values().map(|file| file.functions.len()).sum()
    }

    /// The observations of the file at `path`, without those of functions and variables that have
    /// changed since. The time is linear in the size of `module`, so keep the result.
    pub fn select_module(&self, path: &str, module: &ModuleIndex) -> ObservedModule<'_> {
        let Some(file) = self.files.get(path) else { return ObservedModule::default() };
        let functions = compute_function_keys(module)
            .filter_map(|(index, key)| Some((index, file.functions.get(&key)?)));
        let digests = VariableDigests::new(module);
        let variables = (file.variables.iter())
            .filter(|(key, _)| digests.build_key(&key.name) == **key)
            .map(|(key, types)| (key.name.as_str(), types.as_slice()));
        ObservedModule { functions: functions.collect(), variables: variables.collect() }
    }

    pub fn find_class(&self, name: &QualifiedName) -> Option<&ObservedClass> {
        self.classes.get(name)
    }

    /// Of same-named classes, the result does not depend on the order of the calls.
    fn add_class(&mut self, name: QualifiedName, class: ObservedClass) {
        if self.classes.get(&name).is_none_or(|existing| *existing < class) {
            self.classes.insert(name, class);
        }
    }

    fn add_function(&mut self, path: &str, key: EntityKey, observed: ObservedFunction) {
        let file = self.files.entry(path.to_owned()).or_default();
        let function = file.functions.entry(key).or_default();
        for (name, types) in observed.parameters {
            function.parameters.entry(name).or_default().extend(types);
        }
        function.returns.extend(observed.returns);
        function.yields.extend(observed.yields);
    }

    fn add_variable(&mut self, path: &str, key: EntityKey, types: Vec<ObservedType>) {
        let file = self.files.entry(path.to_owned()).or_default();
        file.variables.entry(key).or_default().extend(types);
    }

    fn iter_type_lists(&mut self) -> impl Iterator<Item = &mut Vec<ObservedType>> {
        self.files.values_mut().flat_map(|file| {
            let function_lists = file.functions.values_mut().flat_map(|function| {
                let results = [&mut function.returns, &mut function.yields];
                function.parameters.values_mut().chain(results)
            });
            function_lists.chain(file.variables.values_mut())
        })
    }

    fn sort_types(&mut self) {
        for types in self.iter_type_lists() {
            types.sort();
            types.dedup();
        }
    }
}

impl<'a> ObservedModule<'a> {
    pub fn find_function(&self, function: FunctionIndex) -> Option<&'a ObservedFunction> {
        self.functions.get(&function).copied()
    }

    /// `dotted_path` is `NAME`, or a class's path and a name, such as `Outer.Inner.attribute`.
    ///
    /// An instance's attribute is listed under each project class in its MRO that assigns it, or
    /// else under the first project class there.
    pub fn find_variable(&self, dotted_path: &str) -> &'a [ObservedType] {
        self.variables.get(dotted_path).copied().unwrap_or_default()
    }

    /// The names of the observed attributes of a class, in sorted order. All are identifiers.
    pub fn list_attributes(&self, class_path: &str) -> impl Iterator<Item = &'a str> {
        let prefix = format!("{class_path}.");
        let names = self.variables.range::<str, _>((
            std::ops::Bound::Included(prefix.as_str()),
            std::ops::Bound::Unbounded,
        ));
        let names = Vec::from_iter(names.map_while(|(name, _)| name.strip_prefix(&prefix)));
        names.into_iter().filter(|name| is_identifier(name))
    }
}
