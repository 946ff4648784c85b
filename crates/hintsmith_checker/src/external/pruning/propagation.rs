//! Follows edits through top-level names. A value gets its type from the names in its expression,
//! so code that references no affected name keeps its diagnostics.
//!
//! ty's impact analysis is finer, but it follows what ty infers, and it is only available after
//! inference. Here a class is affected as a whole, and modules that share a name count as one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::BodyChecking;
use super::summary::{Definition, Function, ImportSource, ModuleSummary, References};

/// A module's function of this name gives a type to any other name.
const FALLBACK_FUNCTION: &str = "__getattr__";

/// The affected top-level names of all modules.
#[derive(Default)]
pub struct Exports<'a> {
    by_module: FxHashMap<&'a str, FxHashSet<&'a str>>,
    names: FxHashSet<&'a str>,
}

pub struct Module<'a> {
    pub summary: ModuleSummary<'a>,
    /// The last component of its name.
    name: &'a str,
    /// From the innermost outwards.
    directories: Vec<&'a str>,
    checking: BodyChecking,
    /// The offsets of the entities that may get an annotation.
    edits: Vec<usize>,
    affected_names: FxHashSet<&'a str>,
    /// Its names for the edited modules, which can implement a protocol.
    edited_imports: Vec<&'a str>,
    /// For each definition.
    is_affected: Vec<bool>,
}

/// Repeats until no further definition is affected.
pub fn propagate_edits<'a>(modules: &mut [Module<'a>]) -> Exports<'a> {
    let edited = modules.iter().filter(|module| module.is_edited());
    let edited = FxHashSet::from_iter(edited.map(|module| module.name));
    for module in &mut *modules {
        let imports = module.summary.imports.iter().filter(|import| edited.contains(import.name));
        module.edited_imports = imports.map(|import| import.alias).collect();
    }
    let (mut exports, mut has_changed) = (Exports::default(), true);
    while std::mem::take(&mut has_changed) {
        for module in &mut *modules {
            has_changed |= module.update_names(&mut exports);
        }
    }
    exports
}

impl<'a> Module<'a> {
    /// `components` are those of its path, from the last to the first.
    pub fn new(
        mut components: impl Iterator<Item = &'a str>,
        summary: ModuleSummary<'a>,
        checking: BodyChecking,
        edits: Vec<usize>,
    ) -> Self {
        let stem = components.next().and_then(|name| name.split('.').next()).unwrap_or_default();
        let directories = Vec::from_iter(components);
        let name = directories.first().copied().filter(|_| stem == "__init__").unwrap_or(stem);
        let is_affected = vec![false; summary.definitions.len()];
        let (affected_names, edited_imports) = Default::default();
        Self {
            summary,
            name,
            directories,
            checking,
            edits,
            affected_names,
            edited_imports,
            is_affected,
        }
    }

    pub fn is_edited(&self) -> bool {
        !self.edits.is_empty()
    }

    /// Whether the edits can change a diagnostic in it.
    pub fn needs_check(&self, exports: &Exports) -> bool {
        self.is_affected.contains(&true) || self.iter_functions(exports).any(|entry| entry.1)
    }

    /// Each function, and whether the edits can change a diagnostic in its body.
    pub fn iter_functions(&self, exports: &Exports) -> impl Iterator<Item = (&Function<'a>, bool)> {
        let definitions = self.summary.definitions.iter().zip(&self.is_affected);
        definitions.flat_map(move |(definition, &is_affected)| {
            definition.functions.iter().map(move |function| {
                let needs_check = self.is_checked(function)
                    && (is_affected || self.has_affected_name(&function.references, exports));
                (function, needs_check)
            })
        })
    }

    fn is_checked(&self, function: &Function) -> bool {
        self.checking != BodyChecking::Annotated
            || function.is_annotated
            || self.edits.iter().any(|offset| function.range.contains(offset))
    }

    fn has_affected_name(&self, references: &References, exports: &Exports) -> bool {
        !references.names.is_disjoint(&self.affected_names)
            || !references.attributes.is_disjoint(&exports.names)
            || self.edited_imports.iter().any(|name| references.operands.contains(name))
    }

    fn is_interface_affected(&self, definition: &Definition, exports: &Exports) -> bool {
        let infers_type = |function: &&Function| {
            self.checking == BodyChecking::Inferred
                || (function.assigns_attribute && self.is_checked(function))
        };
        let bodies = definition.functions.iter().filter(infers_type);
        self.edits.iter().any(|offset| definition.range.contains(offset))
            || self.has_affected_name(&definition.references, exports)
            || bodies.into_iter().any(|body| self.has_affected_name(&body.references, exports))
    }

    fn are_variables_affected(&self, exports: &Exports) -> bool {
        let definitions = &self.summary.definitions;
        let is_in_definition =
            |offset| definitions.iter().any(|definition| definition.range.contains(offset));
        !self.edits.iter().all(is_in_definition)
            || (self.iter_functions(exports))
                .any(|(function, needs_check)| needs_check && function.assigns_global)
    }

    /// Returns whether it found a further name or definition to be affected.
    fn update_names(&mut self, exports: &mut Exports<'a>) -> bool {
        let (name_count, mut has_changed) = (self.affected_names.len(), false);
        for import in &self.summary.imports {
            let names = match import.source {
                ImportSource::Module(name) => exports.by_module.get(name),
                // Above `directories`, the name of the package is unknown.
                ImportSource::Ancestor(level) => match self.directories.get(level - 1) {
                    Some(name) => exports.by_module.get(name),
                    None => Some(&exports.names),
                },
                ImportSource::SearchPath => None,
            };
            let has_fallback = |names: &FxHashSet<&str>| names.contains(FALLBACK_FUNCTION);
            if names.into_iter().chain(exports.by_module.get(import.name)).any(has_fallback) {
                self.affected_names.insert(import.alias);
            }
            match names {
                Some(names) if import.name == "*" => self.affected_names.extend(names),
                Some(names) if names.contains(import.name) => {
                    self.affected_names.insert(import.alias);
                }
                _ => {}
            }
        }
        for (index, definition) in self.summary.definitions.iter().enumerate() {
            if !self.is_affected[index]
                && (self.is_interface_affected(definition, exports)
                    || (index == 0 && self.are_variables_affected(exports)))
            {
                self.affected_names.extend(&definition.bindings);
                (self.is_affected[index], has_changed) = (true, true);
            }
        }
        if self.affected_names.len() > name_count {
            exports.by_module.entry(self.name).or_default().extend(&self.affected_names);
            exports.names.extend(&self.affected_names);
            has_changed = true;
        }
        has_changed
    }
}
