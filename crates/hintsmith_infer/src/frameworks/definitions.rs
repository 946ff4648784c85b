//! Resolves the names, classes and class variables that the rules refer to.

use super::Tracer;
use crate::graph::NodeRef;
use hintsmith_checker::ResolvedSymbol;
use hintsmith_codegen::resolve_symbol;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::{ClassLookup, Origin, QualifiedName, TYPE, Type};

impl<'a> Tracer<'a> {
    /// The dotted name that `node` has through an import: `numpy.linalg.inv` for `np.linalg.inv`.
    pub fn get_imported_path(&self, node: Node) -> Option<String> {
        match node.kind() {
            Kind::Identifier => Some(self.module.resolve_import(node)?.get_bound_path()),
            Kind::Attribute => {
                Some(self.get_imported_path(node.get_first_child()?)? + "." + node.get_last_name())
            }
            _ => None,
        }
    }

    pub fn imports_package(&self, package: &str) -> bool {
        self.module.imports.iter().any(|import| import.get_package() == package)
    }

    pub fn to_instance(&self, symbol: ResolvedSymbol) -> Option<Type> {
        match symbol {
            ResolvedSymbol::Class(class) => Some(self.context.snapshot.instantiate_class(&class)),
            _ => None,
        }
    }

    /// An instance of the class that `node` names. A review has no expression types outside the
    /// functions that it observes, so this resolves the name itself.
    pub fn resolve_class(&self, node: Node) -> Option<Type> {
        let symbol = resolve_symbol(self.context.snapshot, self.file, self.module, node)?;
        Some(self.to_instance(symbol)?.replace_unknown_with_any())
    }

    /// An instance of the class that is the value of `node`, which may be `cls`.
    pub fn evaluate_class(&self, node: Node) -> Option<Type> {
        self.resolve_class(node).or_else(|| match self.get_type(node) {
            ty if ty == Type::new_generic(TYPE, [Type::SelfType]) => {
                self.context.get_enclosing_class(NodeRef::new(self.file, node))
            }
            ty => ty.get_instance_type().filter(|ty| ty.get_name().is_some()).cloned(),
        })
    }

    pub fn get_mro(&self, ty: &Type) -> &'a [QualifiedName] {
        ty.get_name().map_or(&[], |class| &self.context.snapshot.get_class_info(class).mro)
    }

    /// Whether the qualified name of `ty` or of an ancestor starts with `prefix`.
    pub fn inherits_from(&self, ty: &Type, prefix: &str) -> bool {
        self.get_mro(ty).iter().any(|base| base.as_str().starts_with(prefix))
    }

    pub fn is_first_party(&self, class: &QualifiedName) -> bool {
        self.context.snapshot.get_class_info(class).origin == Origin::Project
    }

    /// The definitions of `ty` and of its ancestors in the project, each with its file's tracer.
    pub fn iter_class_definitions(&self, ty: &Type) -> impl Iterator<Item = (Self, Node<'a>)> {
        self.get_mro(ty).iter().filter_map(|class| {
            let tracer = Self::new(self.context, self.context.snapshot.find_defining_file(class)?);
            let module = tracer.module;
            Some((tracer, module.get_node(module.find_class_by_path(class.get_path())?.node)))
        })
    }

    /// The value of the class variable `name` of `ty`, with its file's tracer.
    pub fn find_inherited_variable(&self, ty: &Type, name: &str) -> Option<(Self, Node<'a>)> {
        self.iter_class_definitions(ty)
            .find_map(|(tracer, class)| Some((tracer, find_class_variable(class, name)?)))
    }
}

/// The value that the body of `class` assigns to `name`.
pub(super) fn find_class_variable<'a>(class: Node<'a>, name: &str) -> Option<Node<'a>> {
    let mut statements = class.iter_body().filter_map(Node::get_first_child);
    let is_target = |target: Node| target.text() == name;
    statements.find(|node| node.field(Field::Left).is_some_and(is_target))?.field(Field::Right)
}
