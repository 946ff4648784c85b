//! The edges to code that imports a module by a computed name.

use std::sync::Arc;

use itertools::Itertools;

use super::Context;
use super::patterns::NamePattern;
use super::resolve::get_last_segment;
use super::search::Expansion;
use super::state::{COMPUTED_IMPORT_COST, Location, Value};
use hintsmith_python::project::{FileId, has_word, split_around_word};
use hintsmith_python::syntax::{Field, NodeRef};
use hintsmith_python::text::is_dotted_name_character;

/// Calls that return the module with a computed name or path.
const MODULE_LOADERS: &[&str] =
    &["import_module", "__import__", "module_from_spec", "load_module", "load_source"];
/// Calls that return the globals of such a module.
const NAMESPACE_LOADERS: &[&str] = &["run_module", "run_path"];

/// `module`, and its suffixes that start with a dot, by which a relative import can name it.
fn iter_import_names(module: &str) -> impl Iterator<Item = &str> {
    [module].into_iter().chain(module.match_indices('.').map(|(dot, _)| &module[dot..]))
}

/// Whether the `loader` between `before` and `after` is used, and not with another module's name.
fn may_load_module(loader: &str, before: &str, after: &str, module: &str) -> bool {
    let arguments = match loader {
        "modules" => after.strip_prefix('[').filter(|_| before.ends_with("sys.")),
        _ => after.trim_start().strip_prefix('(').filter(|_| !before.ends_with("def ")),
    };
    let Some(arguments) = arguments else { return false };
    let literal = arguments.trim_start().trim_start_matches('f').strip_prefix(['"', '\'']);
    let prefix = literal.and_then(|text| text.split(|c| !is_dotted_name_character(c)).next());
    prefix.is_none_or(|prefix| {
        loader == "run_path"
            || prefix == "__main__"
            || prefix.trim_start_matches('.').is_empty()
            || iter_import_names(module).any(|name| name.starts_with(prefix))
    })
}

fn iter_loader_names() -> impl Iterator<Item = &'static str> {
    MODULE_LOADERS.iter().chain(NAMESPACE_LOADERS).chain(&["modules"]).copied()
}

impl Context<'_> {
    /// The files whose text may load `module`, or obtain its globals.
    pub(super) fn list_loader_files(&self, module: FileId) -> Arc<[FileId]> {
        let (project, mut files) = (self.project, self.list_namespace_readers(module));
        for loader in iter_loader_names() {
            files.extend(self.find_files_with_word(loader).iter().filter(|&&file| {
                split_around_word(project.get_text(file), loader).any(|(before, after)| {
                    may_load_module(loader, before, after, &project[module].module)
                })
            }));
        }
        files.into_iter().sorted().dedup().collect()
    }

    /// Whether a loader in `file` may load `module` by a name with no constant part: the module is
    /// named in a string, is never imported, or is in a package that `file` lists.
    pub(super) fn may_be_plugin(&self, file: FileId, module: FileId) -> bool {
        let project = self.project;
        let mut segments = project[module].module.rsplit('.');
        let (name, package) = (segments.next().unwrap_or_default(), segments.next());
        let text = project.get_text(file);
        let lists_package = package.is_some_and(|package| {
            has_word(text, package) || project[file].module.split('.').contains(&package)
        }) && ["iter_modules", "walk_packages", "listdir", "glob", "iterdir"]
            .iter()
            .any(|function| has_word(text, function));
        let is_quoted = |other: FileId, word: &str| {
            split_around_word(project.get_text(other), word).any(|(before, after)| {
                before.ends_with(['"', '\'']) && after.starts_with(['"', '\'', ':', '.'])
            })
        };
        lists_package
            || is_quoted(file, name)
            || self.cache.plugins.get_or_compute(&module, || {
                let files = self.find_files_with_word(name);
                files.iter().any(|&other| is_quoted(other, &project[module].module))
                    || !files.iter().any(|&other| project.get_imports(other).contains(&module))
            })
    }
}

impl Expansion<'_> {
    pub fn match_loaders(&mut self, file: FileId, module: FileId, value: Value) {
        let context = self.context;
        let name = context.project[module].module.as_str();
        for node in iter_loader_names().flat_map(|word| context.find_word_nodes(file, word)) {
            let loader = node.get_enclosing_access();
            let result = loader.parent();
            let argument = match loader.get_role() {
                Field::Function => result.get_argument(0),
                Field::Value if loader.text() == "sys.modules" => result.field(Field::Subscript),
                _ => None,
            };
            let Some(argument) = argument else { continue };
            let pattern = NamePattern::parse(&context.modules[file], argument);
            let prefix = pattern.get_affixes().0;
            let cost = if argument.text() == "__name__" {
                (file == module).then_some(0)
            } else if argument.get_last_name() == "__module__" {
                // The module of an object, in which its annotations are evaluated.
                None
            } else if prefix == "__main__" {
                let project = context.project;
                let is_script = has_word(project.get_text(module), "__main__");
                (is_script
                    || (!project[module].is_test && project.get_imports(module).contains(&file)))
                .then_some(COMPUTED_IMPORT_COST)
            } else if let Some(path) = prefix.strip_suffix(".py")
                && node.text() == "run_path"
            {
                (path.rsplit('/').next() == Some(get_last_segment(name))).then_some(0)
            } else if prefix.trim_start_matches('.').is_empty() {
                context.may_be_plugin(file, module).then_some(COMPUTED_IMPORT_COST)
            } else {
                iter_import_names(name).any(|name| pattern.matches_name(name)).then_some(0)
            };
            let Some(cost) = cost else { continue };
            let result = NodeRef::new(file, result);
            if NAMESPACE_LOADERS.contains(&node.text()) {
                self.follow_namespace(result, value);
            } else {
                self.add_step(Location::Expression(result), value, cost);
            }
        }
    }
}
