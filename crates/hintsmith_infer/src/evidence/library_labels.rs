//! Evidence from `--labels` for library functions that the checker treats as untyped.

use std::cell::Cell;

use super::{Evidence, EvidenceKind, InferenceContext, SlotEvidence};
use crate::graph::{NodeRef, SlotId};
use crate::labels::{AccessKind, Label, Labels};
use hintsmith_checker::{ResolvedSymbol, Snapshot};
use hintsmith_codegen::resolve_symbol;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{Field, Kind, ModuleIndexes, Node, ParameterKind, Position};
use hintsmith_python::types::{ClassLookup, QualifiedName, TYPE, Type};

/// Returns the type of an expression in the same file.
type Evaluator<'e> = &'e dyn Fn(Node) -> Type;

struct Callee {
    name: QualifiedName,
    /// The receiver's type, if the callee is a method.
    owner: Option<Type>,
    /// The first parameter is bound implicitly.
    is_bound: bool,
}

impl Callee {
    fn substitute_self(&self, ty: &Type) -> Type {
        let get_owner = || self.owner.clone().unwrap_or_default();
        ty.map_types(&|part| if part == Type::SelfType { get_owner() } else { part })
    }
}

/// Applies when the labelled library itself is being annotated.
pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    if let Some(label) = find_slot_label(context.labels, context.graph.modules, evidence.slot)
        && let Some(ty) = resolve_label_type(context.snapshot, evidence.slot.file, label)
    {
        evidence.add_item(EvidenceKind::Documented, ty, label.confidence, None);
    }
}

pub fn find_slot_label<'l>(
    labels: &'l Labels,
    modules: &ModuleIndexes,
    slot: SlotId,
) -> Option<&'l Label> {
    let function = slot.get_function(modules).filter(|_| !labels.is_empty())?;
    let name = modules.qualify_path(slot.file, &function.path);
    let is_setter = modules[slot.file].get_node(function.node).has_decorator(&["setter"]);
    labels.get(&name, slot.get_slot(modules).name).filter(|_| !is_setter)
}

/// `None` if a class in `label` is not installed.
pub fn resolve_label_type(snapshot: &Snapshot, file: FileId, label: &Label) -> Option<Type> {
    let resolve_class = |module: &str, path: &str| resolve_class(snapshot, file, module, path);
    label.resolve_type(&|dotted| {
        // The parser has stripped the `typing.` prefix.
        (dotted.rmatch_indices('.'))
            .find_map(|(dot, _)| resolve_class(&dotted[..dot], &dotted[dot + 1..]))
            .or_else(|| resolve_class("typing", dotted))
    })
}

impl<'a> InferenceContext<'a> {
    /// The label that `item` depends on.
    pub(super) fn find_evidence_label(&self, item: &Evidence, slot: SlotId) -> Option<&'a Label> {
        match (item.kind, item.node_ref) {
            (EvidenceKind::Documented, None) => {
                find_slot_label(self.labels, self.graph.modules, slot)
            }
            (EvidenceKind::PassedToDeclared, Some(node_ref)) => {
                self.get_labelled_parameter(node_ref).map(|(_, label)| label)
            }
            (_, node_ref) => {
                node_ref.and_then(|node_ref| Some(self.find_source_label(node_ref)?.0))
            }
        }
    }

    /// The label that determines the type at `node_ref`, through at most one variable, and its
    /// weight. The weight depends on the call's receiver but not on its arguments.
    pub(crate) fn find_source_label(&self, node_ref: NodeRef) -> Option<(&'a Label, f32)> {
        let (module, node) = (&self.graph.modules[node_ref.file], self.graph.get_node(node_ref));
        let value =
            module.find_single_binding(node).and_then(Node::get_assigned_value).unwrap_or(node);
        let weight = Cell::new(1.0f32);
        let evaluate_node = |node: Node| {
            let receiver = self.evaluate_expression(NodeRef::new(node_ref.file, node));
            weight.set(receiver.weight);
            receiver.ty
        };
        let (_, label) =
            self.get_labelled_result(NodeRef::new(node_ref.file, value), &evaluate_node)?;
        Some((label, label.confidence.min(weight.get())))
    }

    /// The type of a call, of an `await` or of a property that is read.
    pub(super) fn get_labelled_result(
        &self,
        node_ref: NodeRef,
        evaluate_node: Evaluator,
    ) -> Option<(Type, &'a Label)> {
        let node = Some(node_ref)
            .filter(|_| !self.labels.is_empty())
            .map(|node_ref| self.graph.get_node(node_ref))?;
        let (callee_node, kind) = match node.kind() {
            Kind::Call => (node.field(Field::Function)?, AccessKind::Function),
            Kind::Await => (node.get_first_child()?.field(Field::Function)?, AccessKind::Coroutine),
            Kind::Attribute => (node, AccessKind::Property),
            _ => return None,
        };
        let callee = self.resolve_callee(node_ref.file, callee_node, evaluate_node)?;
        let label = self.labels.get(&callee.name, "return").filter(|label| label.kind == kind)?;
        Some((
            callee.substitute_self(&resolve_label_type(self.snapshot, node_ref.file, label)?),
            label,
        ))
    }

    /// The labelled type of the parameter that receives the argument at `node_ref`.
    pub(super) fn get_labelled_parameter(&self, node_ref: NodeRef) -> Option<(Type, &'a Label)> {
        let node = Some(node_ref)
            .filter(|_| !self.labels.is_empty())
            .map(|node_ref| self.graph.get_node(node_ref))?;
        let call = node.get_receiving_call()?;
        let (callee_node, evaluate_node) = (call.field(Field::Function)?, |node: Node| {
            self.evaluate_expression(NodeRef::new(node_ref.file, node)).ty
        });
        let class = self.graph.get_type(NodeRef::new(node_ref.file, callee_node));
        let callee = match class.is_class(TYPE) {
            true => self.resolve_method(class.get_arguments().first()?, "__init__")?,
            false => self.resolve_callee(node_ref.file, callee_node, &evaluate_node)?,
        };
        let signatures = self.snapshot.get_signatures(&callee.name);
        let slot = node.parent().get_keyword().or_else(|| {
            let parameters = signatures.last()?.parameters.iter().skip(callee.is_bound.into());
            let mut parameters = parameters.map(|(name, _)| ParameterKind::split_stars(name));
            let index = Position::from_argument(call, node).find_parameter(parameters.clone())?;
            Some(parameters.nth(index)?.0)
        })?;
        let label = self.labels.get(&callee.name, slot).filter(|_| slot != "return")?;
        Some((
            callee.substitute_self(&resolve_label_type(self.snapshot, node_ref.file, label)?),
            label,
        ))
    }

    fn resolve_callee(
        &self,
        file: FileId,
        callee_node: Node,
        evaluate_node: Evaluator,
    ) -> Option<Callee> {
        let module = &self.graph.modules[file];
        if module.resolve_root_import(callee_node).is_some()
            && let Some(ResolvedSymbol::Function(name)) =
                resolve_symbol(self.snapshot, file, module, callee_node)
        {
            return Some(Callee { name, owner: None, is_bound: false });
        }
        let object = callee_node
            .field(Field::Object)
            .filter(|_| self.labels.has_function_named(callee_node.get_last_name()));
        let owner = evaluate_node(object?).exclude_none();
        let is_class = owner.is_class(TYPE);
        let owner = match &owner {
            Type::SelfType => self.get_enclosing_class(NodeRef::new(file, callee_node))?,
            _ if is_class => owner.get_arguments().first()?.clone(),
            _ => owner,
        };
        let mut callee = self.resolve_method(&owner, callee_node.get_last_name())?;
        let signatures = self.snapshot.get_signatures(&callee.name);
        let first = signatures.last().and_then(|signature| signature.parameters.first());
        callee.is_bound =
            first.is_some_and(|(name, _)| name == "cls" || name == "self" && !is_class);
        Some(callee)
    }

    fn resolve_method(&self, owner: &Type, name: &str) -> Option<Callee> {
        let info = self.snapshot.get_class_info(owner.get_name()?);
        let mut names = (info.mro.iter()).map(|class| {
            QualifiedName::new(class.get_module(), &format!("{}.{name}", class.get_path()))
        });
        let name = names.find(|name| !self.snapshot.get_signatures(name).is_empty())?;
        Some(Callee { name, owner: Some(owner.clone()), is_bound: true })
    }
}

/// An instance of the class that `module` exports as `path`, under the name of its definition.
pub(super) fn resolve_class(
    snapshot: &Snapshot,
    file: FileId,
    module: &str,
    path: &str,
) -> Option<Type> {
    let (outer, nested) = path.split_at(path.find('.').unwrap_or(path.len()));
    let ResolvedSymbol::Class(outer) = snapshot.lookup_symbol(file, module, outer)? else {
        return None;
    };
    let name = QualifiedName::from(format!("{}{nested}", outer.as_str()).as_str());
    let is_member = || {
        !nested.contains("<locals>")
            && snapshot.get_class_info(&outer).members.contains(name.get_last_name())
    };
    (nested.is_empty() || is_member()).then(|| snapshot.instantiate_class(&name))
}
