//! The members that a framework adds at run time, which no class statement declares.

use std::sync::Arc;

use itertools::Itertools;
use ruff_db::system::{System, SystemPath};
use rustc_hash::FxHashMap;

use super::Snapshot;
use hintsmith_python::text::is_identifier_character;
use hintsmith_python::types::{ClassLookup, Origin, QualifiedName, Type};

/// For each attribute, the names of the objects that it is assigned on: `request` for `user` in
/// `request.user = ...`.
pub(super) type AttributeStores = FxHashMap<String, Vec<String>>;

impl Snapshot<'_> {
    /// Whether values of the non-union type `ty` may get the undeclared `member` at run time.
    pub fn has_dynamic_member(&self, ty: &Type, member: &str) -> bool {
        ty.get_instance_type().unwrap_or(ty).get_name().is_some_and(|class| {
            self.is_rewritten_by_library(class) || self.is_member_injected(class, member)
        })
    }

    /// Whether `class` inherits a metaclass or a class decorator from a library without inline
    /// types. That code may add or replace any member, as Django's does in a model.
    pub fn is_rewritten_by_library(&self, class: &QualifiedName) -> bool {
        self.get_class_info(class).mro.iter().any(|ancestor| {
            self.get_class_info(ancestor).has_annotation_reader
                && self.find_untyped_package(ancestor).is_some()
        })
    }

    /// Whether production code, or an untyped library that defines `class` or an ancestor, assigns
    /// `member` on an object that is named after the class, as a middleware does on a `request`.
    fn is_member_injected(&self, class: &QualifiedName, member: &str) -> bool {
        let info = self.get_class_info(class);
        let mut ancestors = info.mro.iter().filter(|ancestor| ancestor.get_module() != "builtins");
        ancestors.any(|ancestor| {
            let class_name = ancestor.get_last_name().to_lowercase();
            let has_store = |package: Option<&SystemPath>| {
                let stores = self.get_attribute_stores(package);
                let mut receivers = stores.get(member).into_iter().flatten();
                receivers.any(|receiver| class_name.ends_with(receiver))
            };
            has_store(None)
                || self.find_untyped_package(ancestor).is_some_and(|path| has_store(Some(path)))
        })
    }

    /// The directory of the dependency that defines `class`, unless it has inline types. Separate
    /// stubs leave dynamic members to a plugin of mypy.
    fn find_untyped_package(&self, class: &QualifiedName) -> Option<&SystemPath> {
        let module = class.get_module();
        self.find_module_origin(module).filter(|&origin| origin == Origin::Dependency)?;
        let path = self.find_module_file(module)?.path(&self.db).as_system_path()?;
        let depth = module.split('.').count() + usize::from(path.file_stem() == Some("__init__"));
        let package = path.ancestors().nth(depth - 1)?;
        let has_marker =
            |directory: &SystemPath| self.db.system.is_file(&directory.join("py.typed"));
        let is_typed =
            !package.as_str().ends_with("-stubs") && path.ancestors().take(depth).any(has_marker);
        (!is_typed).then_some(package)
    }

    /// The stores in the directory `package`, or else in the project's production code.
    fn get_attribute_stores(&self, package: Option<&SystemPath>) -> Arc<AttributeStores> {
        let key = package.map(SystemPath::to_path_buf);
        self.checker.attribute_stores.get_or_compute(&key, || {
            let (project, mut stores) = (&self.checker.project, AttributeStores::default());
            match package {
                Some(directory) => self.scan_package(directory, &mut stores),
                None => (project.iter_files().filter(|&file| !project[file].is_test))
                    .for_each(|file| scan_text(project.get_text(file), &mut stores)),
            }
            Arc::new(stores)
        })
    }

    fn scan_package(&self, directory: &SystemPath, stores: &mut AttributeStores) {
        let system = &self.db.system;
        for entry in system.read_directory(directory).into_iter().flatten().flatten() {
            let path = entry.path();
            if entry.file_type().is_directory() && system.is_file(&path.join("__init__.py")) {
                self.scan_package(path, stores);
            } else if path.extension() == Some("py") {
                scan_text(&system.read_to_string(path).unwrap_or_default(), stores);
            }
        }
    }
}

/// Adds the statements `receiver.attribute = ...` of `text`, with each receiver in lower case and
/// without underscores.
fn scan_text(text: &str, stores: &mut AttributeStores) {
    let targets = text.lines().filter_map(|line| Some(line.split_once(" = ")?.0.trim_start()));
    let is_dotted_name = |target: &&str| {
        target.chars().all(|character| character == '.' || is_identifier_character(character))
    };
    for (attribute, receiver) in
        targets.filter(is_dotted_name).filter_map(|target| target.rsplit('.').next_tuple())
    {
        let receiver = receiver.replace('_', "").to_lowercase();
        // A shorter name is the suffix of too many classes.
        if receiver.len() > 2 && receiver != "self" {
            stores.entry(attribute.to_owned()).or_default().push(receiver);
        }
    }
}
