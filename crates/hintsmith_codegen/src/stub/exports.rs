//! Imports and `__all__`. A stub re-exports only explicitly marked imports.

use itertools::Itertools;

use super::items::{Item, Line};
use super::statements::Block;
use super::variables::ENUM_FACTORIES;
use super::{LineSource, Writer};
use crate::imports::symbols::resolve_import;
use hintsmith_checker::Snapshot;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{
    Field, Import, ImportContext, Kind, ModuleIndexes, Node, find_scope,
};
use hintsmith_python::types::Origin;

/// The maximum length of a chain of modules that include each other's `__all__`.
const MAX_DEPTH: usize = 8;

/// Every name that may be in the `__all__` of `file`. `None` if it is absent or dynamic.
pub fn evaluate_all(
    modules: &ModuleIndexes,
    snapshot: &Snapshot,
    file: FileId,
) -> Option<Vec<String>> {
    AllEvaluator { modules, snapshot, file, depth: MAX_DEPTH }.evaluate_all()
}

#[derive(Clone, Copy)]
struct AllEvaluator<'a> {
    modules: &'a ModuleIndexes<'a>,
    snapshot: &'a Snapshot<'a>,
    file: FileId,
    depth: usize,
}

impl AllEvaluator<'_> {
    fn evaluate_all(self) -> Option<Vec<String>> {
        let module_index = &self.modules[self.file];
        let symbol = module_index
            .scopes
            .get_global("__all__")
            .filter(|symbol| !symbol.bindings.is_empty())?;
        let mut names = Vec::new();
        for node in symbol.bindings.iter().chain(&symbol.reads).map(|&id| module_index.get_node(id))
        {
            match parse_all_update(node.parent())
                .or_else(|| parse_all_update(node.get_method_call()?.1))
            {
                Some((_, value)) if find_scope(node).is_root() => {
                    names.extend(self.evaluate_names(value)?)
                }
                None if !symbol.bindings.contains(&node.id) => {}
                _ => return None,
            }
        }
        Some(names)
    }

    fn evaluate_names(self, value: Node) -> Option<Vec<String>> {
        let module_index = &self.modules[self.file];
        match value.kind() {
            Kind::String if value.get_first_child().is_none() => {
                Some(vec![value.get_string_content()?.to_owned()])
            }
            Kind::List
            | Kind::Tuple
            | Kind::ExpressionList
            | Kind::BinaryOperator
            | Kind::ListSplat => {
                let parts = value.children().filter(|part| part.get_kind_name() != "+");
                Some(
                    parts
                        .map(|part| self.evaluate_names(part))
                        .collect::<Option<Vec<_>>>()?
                        .concat(),
                )
            }
            Kind::Call if matches!(value.get_last_name(), "list" | "tuple") => {
                self.evaluate_names(value.get_argument(0)?)
            }
            Kind::Identifier if value.text() == "__all__" => Some(Vec::new()),
            Kind::Attribute if value.get_last_name() == "__all__" => {
                let (project, object) = (self.modules.project, value.get_first_child()?);
                let import = module_index.resolve_root_import(object)?;
                let module = project.to_absolute_module(self.file, &import.get_imported_path());
                let file = project
                    .find_module_file(&module)
                    .filter(|&file_id| self.snapshot.can_parse(file_id))?;
                Self { file, depth: self.depth.checked_sub(1)?, ..self }.evaluate_all()
            }
            _ => None,
        }
    }
}

/// The operator and the value, if `node` changes `__all__`.
fn parse_all_update(node: Node<'_>) -> Option<(&'static str, Node<'_>)> {
    let target =
        node.field(Field::Left).or(node.field(Field::Function).and_then(Node::get_first_child))?;
    match (node.kind(), node.get_last_name()) {
        _ if target.text() != "__all__" => None,
        (Kind::Assignment, _) => Some(("=", target.get_assigned_value()?)),
        (Kind::AugmentedAssignment, _) => Some(("+=", node.field(Field::Right)?)),
        (Kind::Call, "append" | "extend") => Some(("+=", node.get_argument(0)?)),
        (Kind::Call, "remove") => Some(("remove", node.get_argument(0)?)),
        _ => None,
    }
}

impl<'a> Writer<'a> {
    /// Returns whether the statement changes `__all__`.
    pub(super) fn write_all_update(&mut self, statement: Node, block: &mut Block) -> bool {
        let Some((operator, value)) = statement.get_first_child().and_then(parse_all_update) else {
            return false;
        };
        let (modules, snapshot, file) =
            (self.generator.modules, self.generator.snapshot, self.generator.file);
        let names =
            AllEvaluator { modules, snapshot, file, depth: MAX_DEPTH }.evaluate_names(value);
        if let Some(names) = names.filter(|_| self.all_names.is_some()) {
            let names = names.iter().map(|name| format!("{name:?}")).collect_vec();
            let is_tuple = !names.is_empty()
                && matches!(value.kind(), Kind::Tuple | Kind::ExpressionList)
                && self
                    .module_index
                    .scopes
                    .get_global("__all__")
                    .is_some_and(|symbol| symbol.bindings.len() == 1);
            let (head, tail) = match operator {
                "=" if is_tuple => ("__all__ = (", ")"),
                "remove" => ("__all__.remove(", ")"),
                _ if block.try_define("__all__", false) && !value.text().starts_with("__all__") => {
                    ("__all__ = [", "]")
                }
                _ => ("__all__ += [", "]"),
            };
            let is_empty_start = names.is_empty() && head == "__all__ = [";
            let head = if is_empty_start { "__all__: list[str] = [" } else { head };
            let comma = if is_tuple && names.len() == 1 { "," } else { "" };
            if operator == "remove" {
                self.ignore_codes.push("Y056");
            }
            let line = self.finish_line(
                LineSource::Node(statement.id),
                format!("{head}{}{comma}{tail}", names.join(", ")),
            );
            let line = Line { parts: Some((head.into(), names, tail.into())), ..line };
            block.items.push(Item::new_definition("__all__", true, vec![line]));
        }
        true
    }

    pub(super) fn is_resolvable(&self, import: &Import) -> bool {
        self.get_origin(import).is_some()
    }

    fn get_origin(&self, import: &Import) -> Option<Origin> {
        let module =
            self.generator.modules.project.to_absolute_module(self.generator.file, import.module);
        self.generator.snapshot.find_module_origin(&module)
    }

    pub(super) fn write_import(&mut self, statement: Node, block: &mut Block) {
        let module_index = self.module_index;
        let imports = module_index.imports.iter().filter(|import| import.statement == statement.id);
        for import in imports.filter(|import| import.module != "__future__") {
            let binding = module_index.get_node(import.binding);
            let (module, symbol, name) = (import.module, import.symbol, binding.text());
            if symbol == Some("*") {
                block.items.push(Item::new_import(module, symbol, None, true));
                continue;
            }
            let is_in_try = statement.parent().parent().kind() == Kind::TryStatement;
            let has_fallback = module_index
                .scopes
                .get_symbol(binding)
                .is_some_and(|symbol| symbol.bindings.last() != Some(&binding.id));
            let is_submodule = symbol.is_none() && import.local_name.contains('.');
            if self.find_substituted_base(import).is_some()
                || (is_in_try && has_fallback && !self.is_resolvable(import))
                || !(block.try_define(name, false) || is_submodule)
            {
                continue;
            }
            let original = symbol.unwrap_or(module);
            let is_listed = self.is_in_all(name);
            let alias = binding.get_role() == Field::Alias;
            if is_listed || !self.is_reexported(import, binding, block) {
                block.items.push(Item::new_import(
                    module,
                    symbol,
                    alias.then_some(name),
                    is_listed,
                ));
            } else if original == name {
                block.items.push(Item::new_import(module, symbol, Some(name), true));
            } else if !alias {
                block.items.push(Item::new_import(module, None, None, true));
                block.items.push(Item::new_import(name, None, Some(name), true));
            } else {
                // Only `x as x` re-exports a name.
                let private = format!("_{name}_");
                block.items.push(Item::new_import(module, symbol, Some(&private), false));
                self.add_references(&private);
                // A functional enum is a variable in its stub, so the alias needs `TypeAlias`.
                let text = match self.is_functional_enum(import) {
                    true => self.render_type_alias(name, &private),
                    false => format!("{name} = {private}"),
                };
                let line = self.finish_line(LineSource::Node(binding.id), text);
                block.items.push(Item::new_definition(name, true, vec![line]));
            }
        }
    }

    fn is_functional_enum(&self, import: &Import) -> bool {
        let (snapshot, modules) = (self.generator.snapshot, self.generator.modules);
        let find_value = || {
            let resolved = resolve_import(snapshot, self.generator.file, import)?;
            let module_index = &modules[snapshot.find_defining_file(resolved.get_name()?)?];
            let slot = module_index.variables.get(resolved.get_name()?.get_path())?;
            Some(module_index.get_node(module_index.slots[*slot].value?))
        };
        find_value().is_some_and(|value| {
            value.kind() == Kind::Call && ENUM_FACTORIES.contains(&value.get_last_name())
        })
    }

    fn is_reexported(&self, import: &Import, binding: Node, block: &Block) -> bool {
        let name = binding.text();
        let is_explicit =
            binding.get_role() == Field::Alias && import.symbol.unwrap_or(import.module) == name;
        if block.class.is_some() || is_explicit || self.generator.imported_names.contains(name) {
            return self.is_required(name, block);
        }
        let is_unused = self
            .module_index
            .scopes
            .get_symbol(binding)
            .is_some_and(|symbol| symbol.reads.is_empty());
        let is_package = self.generator.modules.project[self.generator.file].is_package();
        self.all_names.is_none()
            && import.symbol.is_some()
            && import.context != ImportContext::TypeChecking
            && !name.starts_with('_')
            && match self.get_origin(import) {
                Some(Origin::Project) => is_package || is_unused,
                Some(Origin::StandardLibrary) => false,
                _ => is_unused && !import.module.starts_with("typing"),
            }
    }

    /// Exports that no module-level statement binds: submodules and `global` names of functions.
    pub(super) fn write_implicit_exports(&mut self, block: &mut Block) {
        let (project, file) = (self.generator.modules.project, self.generator.file);
        let all_names = self.all_names.clone().unwrap_or_default();
        let names = self
            .generator
            .imported_names
            .iter()
            .copied()
            .chain(all_names.iter().map(String::as_str));
        for name in names.sorted().dedup().filter(|name| !block.contains(name)).collect_vec() {
            let submodule = project.find_module_file(&format!("{}.{name}", self.get_module_name()));
            let is_imported =
                submodule.is_some_and(|file_id| project.get_imports(file).contains(&file_id));
            let is_global = self.module_index.scopes.get_global(name).is_some_and(|symbol| {
                symbol
                    .bindings
                    .iter()
                    .any(|&id| !find_scope(self.module_index.get_node(id)).is_root())
            });
            let is_lazy = self.is_in_all(name) && block.contains("__getattr__");
            if is_imported || (submodule.is_some() && self.is_in_all(name)) {
                block.items.push(Item::new_import(".", Some(name), Some(name), true));
            } else if name == "__all__" && self.module_index.scopes.has_global(name) {
                // Another module reads it, and only running this one would tell its value.
                self.ignore_codes.push("Y035");
                let line = self.finish_line(LineSource::Synthetic, "__all__: list[str]".into());
                block.items.push(Item::new_definition(name, true, vec![line]));
            } else if is_global || is_lazy {
                let text = format!("{name}: {}", self.render_incomplete());
                block.items.push(Item::new_definition(
                    name,
                    true,
                    vec![self.finish_line(LineSource::Synthetic, text)],
                ));
            }
        }
    }
}
