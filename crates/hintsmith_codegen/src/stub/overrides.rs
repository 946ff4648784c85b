//! Cases in which mypy is stricter than ty, mainly overrides.

use std::sync::Arc;

use super::Writer;
use hintsmith_checker::Signature;
use hintsmith_python::static_regex;
use hintsmith_python::syntax::{Field, Function, FunctionIndex, Node};
use hintsmith_python::types::{ClassLookup, QualifiedName, Type};

/// Checkers do not compare their signatures with those of a base class.
const CONSTRUCTORS: &[&str] = &["__init__", "__new__", "__init_subclass__", "__post_init__"];

static_regex! {
    IGNORE_COMMENT = r"#\s*type:\s*ignore\[([^\]]*)\]";
}

impl Writer<'_> {
    /// Copies those of `codes` that a `# type: ignore[...]` comment in `text` lists.
    pub(super) fn copy_ignore_codes(&mut self, text: &str, codes: &[&'static str]) {
        for captures in IGNORE_COMMENT.captures_iter(text) {
            let is_listed =
                |code: &&&str| captures[1].split(',').any(|entry| entry.trim() == **code);
            self.ignore_codes.extend(codes.iter().filter(is_listed));
        }
    }

    /// Suppresses the errors of a signature that do not depend on its types.
    pub(super) fn add_function_ignore_codes(
        &mut self,
        node: Node,
        function: &Function,
        is_typed: bool,
    ) {
        let tree = &self.module_index.tree;
        let end =
            node.field(Field::Body).and_then(Node::get_first_child).map_or(node.end(), Node::start);
        self.copy_ignore_codes(
            &tree.text[node.start()..tree.get_line_end(end)],
            &["override", "overload-overlap"],
        );
        // ty skips an override whose parent is already incompatible with the other bases.
        let signatures = self.generator.snapshot.get_signatures(&self.qualify_path(&function.path));
        let is_incompatible = |base: &[Signature]| matches!((&signatures[..], base), ([signature], [base]) if is_incompatible_override(signature, base));
        let inherited = self.find_overridden(function, function.name);
        if is_typed && inherited.iter().skip(1).any(|(_, overloads)| is_incompatible(overloads)) {
            self.ignore_codes.push("override");
        }
        if node.has_decorator(&["property"]) && self.overrides_variable(node, function) {
            self.ignore_codes.push("override");
        }
        // mypy checks `+=` against each overload of a base's `+`, and against the class's `+`.
        if let Some(binary_name) = function.name.strip_prefix("__i").map(|rest| format!("__{rest}"))
            && is_typed
            && signatures.len() == 1
            && self
                .find_overridden(function, &binary_name)
                .iter()
                .any(|(_, overloads)| overloads.len() > 1)
        {
            self.ignore_codes.extend(["misc", "override"]);
        }
    }

    /// Whether a base has a variable of this name, and this property has no setter.
    fn overrides_variable(&self, node: Node, function: &Function) -> bool {
        let is_read_only = self.is_defined_once(node);
        let Some(class) = function.class.filter(|_| is_read_only) else { return false };
        let name = self.qualify_path(&self.module_index.classes[class].path);
        let info = self.generator.snapshot.get_class_info(&name);
        let mut bases = info.mro.iter().skip(1).filter_map(|base| self.find_class_definition(base));
        bases.any(|(module, base)| {
            let is_method = |&index: &FunctionIndex| module.functions[index].name == function.name;
            base.attributes.contains_key(function.name) && !base.methods.iter().any(is_method)
        })
    }

    /// The slots that must accept any type because a base is generic in them, as `Mapping.get` is
    /// in its default and its return.
    pub(super) fn find_inherited_generic_slots(&self, function: &Function) -> Vec<usize> {
        let (mut slots, first) = (Vec::new(), usize::from(function.receiver.is_some()));
        for (_, overloads) in self.find_overridden(function, function.name) {
            let required_count = overloads
                .iter()
                .map(|signature| signature.parameters.len())
                .min()
                .unwrap_or_default();
            for (position, slot) in (first..).zip(function.parameters.clone()) {
                let mut types =
                    overloads.iter().filter_map(|signature| signature.parameters.get(position));
                if position >= required_count
                    && types.any(|(_, ty)| {
                        ty.get_members().iter().any(|member| matches!(member, Type::Variable(_)))
                    })
                {
                    slots.extend([slot, function.get_return_slot()]);
                }
            }
        }
        slots
    }

    /// Whether a library base class defines this method, possibly as abstract.
    pub(super) fn overrides_library(&self, definition: Node) -> bool {
        self.module_index.get_function_index(definition).is_some_and(|index| {
            let function = &self.module_index.functions[index];
            let overridden = self.find_overridden(function, function.name);
            overridden
                .iter()
                .any(|(base, _)| self.generator.snapshot.find_defining_file(base).is_none())
        })
    }

    /// Each base of the method's class that defines `name`, nearest first, with its signatures.
    fn find_overridden(
        &self,
        function: &Function,
        name: &str,
    ) -> Vec<(QualifiedName, Arc<[Signature]>)> {
        let is_mangled = function.name.starts_with("__") && !function.is_dunder();
        let is_compared = !is_mangled && !CONSTRUCTORS.contains(&function.name);
        let Some(class) = function.class.filter(|_| is_compared) else { return Vec::new() };
        let snapshot = self.generator.snapshot;
        let info =
            snapshot.get_class_info(&self.qualify_path(&self.module_index.classes[class].path));
        let bases = info.mro.iter().skip(1);
        let owners = bases.filter(|base| snapshot.get_class_info(base).members.contains(name));
        let methods = owners.map(|base| (base.clone(), self.get_method_signatures(base, name)));
        methods.filter(|(_, signatures)| !signatures.is_empty()).collect()
    }

    pub(super) fn get_method_signatures(
        &self,
        class: &QualifiedName,
        method: &str,
    ) -> Arc<[Signature]> {
        let path = format!("{}.{method}", class.get_path());
        self.generator.snapshot.get_signatures(&QualifiedName::new(class.get_module(), &path))
    }
}

/// Whether `signature` requires more arguments than `base`, or renames a parameter to a name that
/// `base` also accepts.
fn is_incompatible_override(signature: &Signature, base: &Signature) -> bool {
    let has_parameter = |name: &str| {
        base.parameters
            .iter()
            .any(|(parameter, _)| parameter == name || parameter.starts_with("**"))
    };
    let is_variadic =
        base.parameters.iter().filter(|(parameter, _)| parameter.starts_with('*')).count() == 2;
    let mut pairs =
        signature.parameters.iter().zip(&base.parameters).take(signature.required_count).skip(1);
    !is_variadic
        && (signature.required_count > base.required_count
            || pairs.any(|((name, _), (original, _))| name != original && has_parameter(name)))
}
