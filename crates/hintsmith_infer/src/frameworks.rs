//! What frameworks fix but do not declare: the types of slots, the types of expressions, and the
//! types that must never be written. Each framework is one `Framework` value in its own file.

mod argparse;
mod celery;
mod click;
mod command_options;
mod definitions;
mod descriptors;
mod django;
mod fixed_types;
mod flask;
mod function;
mod numpy;
mod pandas;
mod pytest;
mod rest_framework;
mod sqlalchemy;
mod tables;
mod tracer;

use rustc_hash::FxHashSet;

pub use django::is_model_field;
pub(crate) use fixed_types::collect_evidence;

use crate::evidence::{InferenceContext, SlotEvidence};
use crate::graph::{Graph, NodeRef};
use function::FrameworkFunction;
use hintsmith_checker::{Checker, Snapshot};
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{ModuleIndex, Node};
use hintsmith_python::types::{QualifiedName, Type};
use tables::Table;
use tracer::Tracer;

/// The first framework with a matching rule decides, so an extension precedes its base.
const FRAMEWORKS: &[&Framework] = &[
    &rest_framework::FRAMEWORK,
    &django::FRAMEWORK,
    &flask::FRAMEWORK,
    &sqlalchemy::FRAMEWORK,
    &celery::FRAMEWORK,
    &pandas::FRAMEWORK,
    &numpy::FRAMEWORK,
    &click::FRAMEWORK,
    &argparse::FRAMEWORK,
    &pytest::FRAMEWORK,
];

/// The rules of one framework. `tables` describes the syntax of the tables.
struct Framework {
    /// The rules apply to a graph that imports one of these. Without any, they always apply.
    packages: &'static [&'static str],
    /// The distribution with stubs for the first package.
    stub_package: Option<&'static str>,
    /// For each module, the classes that the rules name.
    classes: Table,
    /// For each prefix of a base class's qualified name, its methods and attributes. They fix an
    /// override's signature, and give the type of an access.
    members: Table,
    /// Like `members`, but only for an access: an override may differ.
    accesses: Table,
    /// The signatures of decorated functions, by the decorator's name.
    decorators: &'static [&'static str],
    /// For each prefix of a module's name, the results of its functions.
    functions: Table,
    /// A name in a table whose type depends on the given instance, such as the model of a view.
    resolve_placeholder: fn(&Tracer, &str, &Type) -> Option<Type>,
    /// Adds evidence that the model ranks.
    collect_evidence: fn(&InferenceContext, &mut SlotEvidence),
    /// The type that the framework fixes for a slot, where no table does.
    infer_slot_type: fn(&FrameworkFunction, &SlotEvidence) -> Option<Type>,
    /// The type of an expression. It takes precedence over the tables.
    infer_expression_type: fn(&Tracer, Node) -> Option<Type>,
    /// Replaces a type from the checker that is wrong or unreadable at an expression.
    correct_checker_type: fn(&Tracer, Node, &Type) -> Option<Type>,
    /// The reason why a type must not be written in a slot.
    find_violation: fn(&InferenceContext, &SlotEvidence, &Type) -> Option<&'static str>,
}

impl Framework {
    const EMPTY: Self = Self {
        packages: &[],
        stub_package: None,
        classes: &[],
        members: &[],
        accesses: &[],
        decorators: &[],
        functions: &[],
        resolve_placeholder: |_, _, _| None,
        collect_evidence: |_, _| {},
        infer_slot_type: |_, _| None,
        infer_expression_type: |_, _| None,
        correct_checker_type: |_, _, _| None,
        find_violation: |_, _, _| None,
    };

    fn is_imported_by(&self, module: &ModuleIndex) -> bool {
        module.imports.iter().any(|import| self.packages.contains(&import.get_package()))
    }

    fn defines_class(&self, class: &QualifiedName) -> bool {
        self.packages.contains(&class.get_module().split('.').next().unwrap_or_default())
    }
}

/// The frameworks that a graph uses, and their project-wide declarations.
#[derive(Default)]
pub struct FrameworkIndex {
    active: Vec<&'static Framework>,
    /// The attributes that `argparse` gives a namespace.
    options: FxHashSet<String>,
    routes: django::RouteIndex,
}

impl FrameworkIndex {
    pub fn new(checker: &Checker, graph: &Graph) -> Self {
        let modules = || graph.regions.keys().map(|&file| &graph.modules[file]);
        let is_used = |framework: &Framework| {
            framework.packages.is_empty()
                || modules().any(|module| framework.is_imported_by(module))
        };
        Self {
            active: FRAMEWORKS.iter().copied().filter(|framework| is_used(framework)).collect(),
            options: modules().flat_map(argparse::collect_option_names).collect(),
            routes: match is_used(&django::FRAMEWORK) {
                true => django::RouteIndex::new(checker, graph.modules),
                false => django::RouteIndex::default(),
            },
        }
    }
}

impl InferenceContext<'_> {
    fn iter_frameworks(&self) -> impl Iterator<Item = &'static Framework> {
        self.type_index.frameworks.active.iter().copied()
    }

    /// The type at `node_ref` and its weight, if a rule gives it or corrects the checker's type.
    pub(crate) fn infer_framework_type(&self, node_ref: NodeRef) -> Option<(Type, f32)> {
        self.iter_frameworks().find(|framework| !framework.classes.is_empty())?;
        let value = Tracer::new(self, node_ref.file).trace_root(self.graph.get_node(node_ref))?;
        Some((value.ty, value.weight))
    }

    /// The type that a word in a docstring, such as `array_like`, stands for.
    pub(crate) fn resolve_framework_word(&self, file: FileId, word: &str) -> Option<Type> {
        let is_active = |package: &str| {
            self.iter_frameworks().any(|framework| framework.packages.contains(&package))
        };
        let tracer = Tracer::new(self, file);
        let array = || numpy::resolve_word(&tracer, word).filter(|_| is_active("numpy"));
        array().or_else(|| pandas::resolve_word(&tracer, word).filter(|_| is_active("pandas")))
    }

    /// The reason why a framework forbids `ty` in the slot of `evidence`.
    pub(crate) fn find_framework_violation(
        &self,
        evidence: &SlotEvidence,
        ty: &Type,
    ) -> Option<&'static str> {
        self.iter_frameworks().find_map(|framework| (framework.find_violation)(self, evidence, ty))
    }
}

/// The stub packages of the frameworks that `files` import, and that are installed without stubs.
pub fn list_missing_stub_packages(
    snapshot: &Snapshot,
    graph: &Graph,
    files: &[FileId],
) -> Vec<&'static str> {
    let missing = FRAMEWORKS.iter().filter_map(|framework| {
        let stub_package = framework.stub_package?;
        let file = files.iter().find(|&&file| framework.is_imported_by(&graph.modules[file]))?;
        tables::is_installed_without_stubs(snapshot, *file, framework).then_some(stub_package)
    });
    missing.collect()
}
