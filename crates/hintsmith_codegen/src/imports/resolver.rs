//! Resolves a symbol to an expression at a location: a name in scope, or else a new import.

use ruff_python_stdlib::builtins::is_python_builtin;

use super::NewImport;
use crate::eligibility::availability::is_too_new;
use crate::style::FileStyle;
use hintsmith_checker::{ResolvedSymbol, Snapshot};
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{Import, ImportContext, Kind, ModuleIndex, Node, find_scope};
use hintsmith_python::types::{Origin, QualifiedName};

/// Something that can be imported.
pub struct ImportTarget<'a> {
    pub symbol: &'a str,
    /// The modules to import it from, the preferred one first.
    pub export_modules: Vec<String>,
    /// Its definition, which identifies it in modules that re-export it.
    pub definition: Option<QualifiedName>,
    pub origin: Origin,
    pub is_in_stub: bool,
}

pub struct Reference {
    pub text: String,
    /// Evaluating `text` at the annotation's location cannot fail.
    pub is_evaluable: bool,
    /// The module that it is imported from.
    pub module: String,
}

pub struct NameResolver<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub file: FileId,
    pub module_index: &'a ModuleIndex<'a>,
    pub style: &'a FileStyle<'a>,
    pub may_import: bool,
    pub added: Vec<NewImport>,
    /// Names that are shadowed at the location: in a stub, the class's instance attributes.
    pub shadowed: Vec<&'a str>,
}

impl NameResolver<'_> {
    /// `entity` is the function or assignment that gets the annotation.
    pub fn resolve_reference(&mut self, target: &ImportTarget, entity: Node) -> Option<Reference> {
        let mut references: Vec<Reference> =
            self.iter_references_in_scope(target, entity).collect();
        references.retain(|reference| {
            !self.shadowed.contains(&reference.text.split('.').next().unwrap_or_default())
        });
        references.sort_by_key(|reference| (!reference.is_evaluable, reference.text.contains('.')));
        references.into_iter().next().or_else(|| self.add_import(target, entity))
    }

    fn iter_references_in_scope(
        &self,
        target: &ImportTarget,
        entity: Node,
    ) -> impl Iterator<Item = Reference> {
        let imported = self
            .module_index
            .imports
            .iter()
            .filter_map(move |import| self.resolve_through_import(import, target, entity));
        // `import os.path` also makes `os.PathLike` available.
        let parents = self.module_index.imports.iter().flat_map(iter_parent_imports);
        let through_parents =
            parents.filter_map(move |import| self.resolve_through_import(&import, target, entity));
        let defined = self.resolve_without_import(target, entity);
        defined.into_iter().chain(imported).chain(through_parents)
    }

    /// A builtin, a definition of this module, or a name bound by `import *`.
    fn resolve_without_import(&self, target: &ImportTarget, entity: Node) -> Option<Reference> {
        let symbol = self.module_index.scopes.resolve_name(find_scope(entity), target.symbol);
        let source_module = target.definition.as_ref()?.get_module();
        let is_evaluable = match symbol.map_or(&[][..], |symbol| &symbol.bindings) {
            [] => match self.resolve_star_import(target.symbol) {
                Some(resolved) => (symbol.is_some()
                    && resolved.get_name() == target.definition.as_ref())
                .then_some(false)?,
                None => (source_module == "builtins"
                    && is_python_builtin(target.symbol, self.style.version.minor, false))
                .then_some(true)?,
            },
            bindings
                if symbol?.is_global()
                    && source_module == self.snapshot.checker.project[self.file].module =>
            {
                let statement = self.module_index.get_node(bindings[0]).get_top_statement();
                let is_plain = statement.kind().is_definition()
                    || statement.kind() == Kind::ExpressionStatement;
                bindings.len() == 1 && is_plain && statement.end() <= entity.start()
            }
            _ => return None,
        };
        Some(Reference {
            text: target.symbol.to_owned(),
            is_evaluable,
            module: source_module.to_owned(),
        })
    }

    pub(super) fn resolve_star_import(&self, name: &str) -> Option<ResolvedSymbol> {
        let stars = self.module_index.imports.iter().filter(|import| import.symbol == Some("*"));
        stars.rev().find_map(|import| self.snapshot.lookup_symbol(self.file, import.module, name))
    }

    fn resolve_through_import(
        &self,
        import: &Import,
        target: &ImportTarget,
        entity: Node,
    ) -> Option<Reference> {
        let project = &self.snapshot.checker.project;
        let (text, module, is_attribute) = if import.symbol == Some(target.symbol) {
            (import.local_name.to_owned(), import.module.to_owned(), false)
        } else {
            (format!("{}.{}", import.local_name, target.symbol), import.get_imported_path(), true)
        };
        if is_attribute {
            let absolute = project.to_absolute_module(self.file, &module);
            let local_module =
                project.resolve_module_file(self.file, &absolute).map(|file| &project[file].module);
            target
                .export_modules
                .iter()
                .find(|&source_module| source_module == local_module.unwrap_or(&absolute))?;
            if module == "typing" && is_too_new(&module, target.symbol, self.style.version) {
                return None;
            }
        }
        let binding = self.module_index.get_node(import.binding);
        let symbol = self.module_index.scopes.resolve_name(find_scope(entity), binding.text())?;
        let imports_of_name = self
            .module_index
            .imports
            .iter()
            .filter(|other| symbol.bindings.contains(&other.binding));
        // `import a.b` and `import a.c` bind the same `a`; any other second binding may differ.
        let is_stable = symbol.bindings.len() == 1
            || imports_of_name
                .filter(|other| other.symbol.is_none() && other.local_name == other.module)
                .count()
                == symbol.bindings.len();
        if !symbol.bindings.contains(&import.binding)
            || !(is_stable || import.context != ImportContext::Always)
            || !self.provides_symbol(&module, target)
        {
            return None;
        }
        let has_run = import.context == ImportContext::Always && binding.end() < entity.start();
        // A package becomes an attribute of its parent only once it has been loaded.
        let dots = import.local_name.match_indices('.').skip(1);
        let mut packages =
            dots.filter_map(|(dot, _)| project.find_module_file(&import.local_name[..dot]));
        let is_loading =
            packages.any(|package| package == self.file || project.may_import(package, self.file));
        let is_evaluable = has_run
            && is_stable
            && !is_loading
            && (!is_attribute || self.is_defined_after_import(&module, target));
        Some(Reference { text, is_evaluable, module })
    }

    pub(super) fn provides_symbol(&self, module: &str, target: &ImportTarget) -> bool {
        let is_export_module =
            target.export_modules.iter().any(|source_module| source_module == module);
        if is_export_module
            && matches!(module, "typing" | "typing_extensions" | "collections.abc" | "builtins")
        {
            return self.snapshot.checker.project.resolve_module_file(self.file, module).is_none();
        }
        let resolved = target
            .definition
            .as_ref()
            .and_then(|_| self.snapshot.lookup_symbol(self.file, module, target.symbol));
        resolved.is_some_and(|resolved| resolved.get_name() == target.definition.as_ref())
    }

    /// Whether a module that has been imported is certain to have the name by then.
    pub(super) fn is_defined_after_import(&self, module: &str, target: &ImportTarget) -> bool {
        let project = &self.snapshot.checker.project;
        match project.resolve_module_file(self.file, &project.to_absolute_module(self.file, module))
        {
            Some(file) => {
                let definition =
                    [format!("\nclass {}(", target.symbol), format!("\nclass {}:", target.symbol)];
                // A package gets a submodule as its attribute only once that has finished.
                definition.iter().any(|line| {
                    project.get_text(file).contains(line)
                        || project.get_text(file).starts_with(&line[1..])
                }) && !project[file].is_stub()
                    && !project.may_import(file, self.file)
            }
            None => {
                (target.origin == Origin::StandardLibrary
                    || !target.is_in_stub
                    || super::new_imports::find_stable_export(module, target.symbol).is_some())
                    && self.is_portable(module, target)
            }
        }
    }

    /// Whether the external `module` has the symbol on every supported version and platform.
    pub(super) fn is_portable(&self, module: &str, target: &ImportTarget) -> bool {
        let (version, symbol) = (self.style.version, target.symbol);
        let is_bound = || {
            let first_minor = self.snapshot.find_binding_version(module, symbol);
            first_minor.is_some_and(|minor| minor <= version.minor)
        };
        !(target.origin == Origin::StandardLibrary && is_too_new(module, symbol, version))
            && is_bound()
    }
}

/// The imports that `import a.b.c` implies: `import a` and `import a.b`.
fn iter_parent_imports<'a>(import: &Import<'a>) -> impl Iterator<Item = Import<'a>> {
    // Only a plain `import` without an alias has dots in its `local_name`.
    import.local_name.match_indices('.').map(|(dot, _)| {
        let package = &import.local_name[..dot];
        Import { module: package, local_name: package, ..*import }
    })
}
