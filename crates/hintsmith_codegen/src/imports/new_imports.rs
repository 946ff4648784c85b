//! Chooses the import for a symbol that is not in scope, and whether it must be guarded.

use ruff_python_stdlib::builtins::is_python_builtin;

use super::guarded_blocks::{find_guarded_block, find_guarded_imports};
use super::resolver::{ImportTarget, NameResolver, Reference};
use super::{NewImport, find_leading_imports};
use crate::eligibility::availability::is_too_new;
use hintsmith_python::project::split_directory;
use hintsmith_python::syntax::{Import, Node, find_scope};
use hintsmith_python::types::{Origin, QualifiedName};

/// Importing these has no effect that a program could notice, on any platform.
const SIDE_EFFECT_FREE_MODULES: &[&str] = &[
    "argparse",
    "array",
    "builtins",
    "collections",
    "collections.abc",
    "contextlib",
    "datetime",
    "decimal",
    "enum",
    "fractions",
    "functools",
    "io",
    "itertools",
    "numbers",
    "os",
    "pathlib",
    "re",
    "types",
    "typing",
    "uuid",
];

const TYPING_DEPENDENCIES: &[&str] =
    &["collections", "contextlib", "enum", "functools", "keyword", "operator", "types", "typing"];

/// A package, a module that can be imported wherever that package is, without an effect or any
/// configuration, and classes that the module has had for many releases.
const STABLE_EXPORTS: &[(&str, &str, &[&str])] = &[
    ("click", "click", &["Command", "Context", "Group", "Option", "Parameter"]),
    ("django", "django.core.management", &["CommandParser"]),
    ("django", "django.core.management.base", &["CommandParser"]),
    ("django", "django.db.models", &["Model", "Q", "QuerySet"]),
    ("django", "django.forms", &["Form", "ModelForm"]),
    ("django", "django.http", &["HttpRequest", "HttpResponse", "HttpResponseRedirect"]),
    ("django", "django.http", &["FileResponse", "JsonResponse", "StreamingHttpResponse"]),
    ("django", "django.http.response", &["HttpResponseBase"]),
    ("django", "django.template", &["Context"]),
    ("django", "django.template.base", &["Parser", "Token"]),
    ("django", "django.urls", &["URLPattern", "URLResolver"]),
    ("flask", "flask", &["Blueprint", "Flask", "Request", "Response"]),
    ("flask", "flask.sessions", &["SessionMixin"]),
    ("flask", "werkzeug", &["Response"]),
    ("flask", "werkzeug.exceptions", &["HTTPException"]),
    ("flask", "werkzeug.wrappers", &["Response"]),
    ("numpy", "numpy", &["ndarray"]),
    ("pandas", "pandas", &["DataFrame", "Series"]),
    ("rest_framework", "rest_framework.request", &["Request"]),
    ("rest_framework", "rest_framework.response", &["Response"]),
    ("wtforms", "wtforms", &["Field"]),
    ("wtforms", "wtforms.fields", &["Field"]),
];

/// The package of `module`, if that has had `symbol` for many releases.
pub(super) fn find_stable_export(module: &str, symbol: &str) -> Option<&'static str> {
    let mut exports = STABLE_EXPORTS.iter();
    exports
        .find(|(_, other, symbols)| *other == module && symbols.contains(&symbol))
        .map(|export| export.0)
}

impl NameResolver<'_> {
    pub(super) fn add_import(&mut self, target: &ImportTarget, entity: Node) -> Option<Reference> {
        if !self.may_import || self.shadows_standard_library() {
            return None;
        }
        let project = &self.snapshot.checker.project;
        let module = self.choose_import_module(target)?;
        let top_package = module.split('.').next().unwrap_or_default();
        let is_same_module = |import: &&Import| import.module == module && import.symbol.is_some();
        let leading = find_leading_imports(self.module_index);
        let extends = self
            .module_index
            .imports
            .iter()
            .filter(is_same_module)
            .any(|import| leading.iter().any(|node| node.id == import.statement));
        let is_importable = match module.as_str() {
            "typing" => self.style.has_typing_module,
            _ => self.style.has_standard_library,
        };
        let is_side_effect_free = SIDE_EFFECT_FREE_MODULES.contains(&module.as_str())
            && is_importable
            && self.is_portable(&module, target);
        // A new name would be re-exported by `import *`, and could shadow one in the importer.
        let is_starred = project.is_star_imported(self.file)
            && self.module_index.scopes.get_global("__all__").is_none()
            && !matches!(target.symbol, "TYPE_CHECKING" | "TypeVar" | "ParamSpec");
        // A module that iterates over its globals would see the new class.
        let is_listed = target.definition.is_some()
            && ["globals()", "modules[__name__]"]
                .iter()
                .any(|pattern| self.module_index.tree.text.contains(pattern));
        let would_leak = is_starred || is_listed;
        let is_discouraged = (self.style.has_future_annotations || self.style.version.minor >= 14)
            && self.style.metadata.lints.requires_guarded_imports
            && module != "typing"
            && !extends;
        let is_imported = |package: &str| {
            self.module_index.imports.iter().any(|import| {
                import.get_package() == package
                    && leading.iter().any(|node| node.id == import.statement)
            })
        };
        let is_stable_export = target.origin == Origin::Dependency
            && find_stable_export(&module, target.symbol).is_some_and(is_imported);
        let is_unguarded = !would_leak
            && !is_discouraged
            && (is_side_effect_free
                || is_stable_export
                || (extends
                    && target.origin == Origin::Project
                    && !project
                        .may_replace_module(&project.to_absolute_module(self.file, &module))
                    && self.is_defined_after_import(&module, target)));

        let mut import = NewImport {
            module: module.clone(),
            symbol: Some(target.symbol.to_owned()),
            is_guarded: !is_unguarded,
        };
        let mut text = target.symbol.to_owned();
        if !self.is_name_available(target.symbol, &import, target.definition.as_ref(), entity) {
            import = NewImport {
                module: module.clone(),
                symbol: None,
                is_guarded: would_leak || !(is_side_effect_free || is_stable_export),
            };
            text = format!("{module}.{text}");
            if top_package.is_empty() || !self.is_name_available(top_package, &import, None, entity)
            {
                return None;
            }
        }
        if import.is_guarded && !self.can_guard(&import, would_leak) {
            return None;
        }
        let is_evaluable =
            !import.is_guarded && leading.last().is_none_or(|last| last.end() < entity.start());
        if !self.added.contains(&import) {
            self.added.push(import);
        }
        Some(Reference { text, is_evaluable, module })
    }

    /// Whether the file is a script beside a module that hides one which `typing` imports, and may
    /// work only because it imports nothing that needs that one.
    fn shadows_standard_library(&self) -> bool {
        let (project, module) = (&self.snapshot.checker.project, self.module_index);
        let directory = split_directory(&project[self.file].path).0;
        let has_sibling =
            |name: &str| project.find_file(&format!("{directory}{name}.py")).is_some();
        module.imports.iter().all(|import| matches!(import.module, "sys" | "os" | "os.path"))
            && TYPING_DEPENDENCIES.iter().copied().any(has_sibling)
            && (!has_sibling("__init__") || module.tree.text.contains("__main__"))
    }

    /// Whether the file has, or can get, a block for the guarded `import`.
    fn can_guard(&self, import: &NewImport, would_leak: bool) -> bool {
        if self.style.has_typing_module || !find_guarded_imports(self.module_index).is_empty() {
            return true;
        }
        // Unlike `if TYPE_CHECKING`, the `try` block runs wherever `typing` exists.
        let is_available = |symbol: &str| !is_too_new("typing", symbol, self.style.version);
        import.module == "typing"
            && import.symbol.as_deref().is_some_and(is_available)
            && !would_leak
            && !find_guarded_block(self.module_index, self.style.has_typing_module).is_empty()
    }

    /// The module to import from, relative if this file uses relative imports.
    fn choose_import_module(&self, target: &ImportTarget) -> Option<String> {
        let project = &self.snapshot.checker.project;
        let is_known_source = |import: &&Import| {
            let absolute = project.to_absolute_module(self.file, import.module);
            let source_module =
                project.resolve_module_file(self.file, &absolute).map(|file| &project[file].module);
            import.symbol == Some(target.symbol)
                || source_module.is_some_and(|source_module| {
                    Some(source_module) == target.export_modules.first()
                })
        };
        let mut existing =
            self.module_index.imports.iter().filter(is_known_source).map(|import| import.module);
        if let Some(module) = existing.find(|module| self.provides_symbol(module, target)) {
            return Some(module.to_owned());
        }
        let source_module = target
            .export_modules
            .iter()
            .find(|source_module| self.provides_symbol(source_module, target))?;
        let is_importable =
            source_module.split('.').all(ruff_python_stdlib::identifiers::is_identifier);
        if !is_importable || *source_module == project[self.file].module {
            return None;
        }
        let relative_levels = self
            .module_index
            .imports
            .iter()
            .map(|import| import.module.len() - import.module.trim_start_matches('.').len());
        let levels = 1..=relative_levels.max().unwrap_or(0);
        let relative = levels.map(|level| ".".repeat(level)).find_map(|dots| {
            let rest = source_module.strip_prefix(&project.to_absolute_module(self.file, &dots))?;
            Some(dots + rest.strip_prefix('.').or(rest.is_empty().then_some(""))?)
        });
        Some(relative.unwrap_or(source_module.clone()))
    }

    /// Whether binding `name` in the module shadows nothing, and would be visible at `entity`.
    fn is_name_available(
        &self,
        name: &str,
        import: &NewImport,
        definition: Option<&QualifiedName>,
        entity: Node,
    ) -> bool {
        let binds_name = |other: &NewImport| {
            other.symbol.as_deref().or(other.module.split('.').next()) == Some(name)
        };
        let has_conflict = |other: &NewImport| {
            binds_name(other)
                && other != import
                && (other.symbol.is_some() || import.symbol.is_some())
        };
        let project = &self.snapshot.checker.project;
        let submodule = project.find_module_file(&format!("{}.{name}", project[self.file].module));
        self.module_index.scopes.resolve_name(find_scope(entity), name).is_none()
            && !is_python_builtin(name, self.style.version.minor, false)
            && submodule.is_none()
            && !self.shadowed.contains(&name)
            && !self.added.iter().any(has_conflict)
            && self.resolve_star_import(name).is_none_or(|starred| {
                starred.get_name().is_some_and(|found_name| {
                    Some(found_name) == definition || found_name.get_module() == "typing"
                })
            })
    }
}
