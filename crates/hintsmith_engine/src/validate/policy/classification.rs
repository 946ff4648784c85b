//! Separates the diagnostics that show a type to be wrong from those that show only a checker's
//! strictness or a library's missing types. A diagnostic is of the first sort, unless a rule here
//! explains it.

use itertools::Itertools;

use super::TargetFunctions;
use super::operands::OperandTypes;
use crate::validate::mapping::MappedDiagnostic;
use hintsmith_checker::{DiagnosticKind, Snapshot};
use hintsmith_infer::frameworks::is_model_field;
use hintsmith_infer::graph::{FunctionId, SlotId};
use hintsmith_infer::inference::Overlay;
use hintsmith_python::project::has_word;
use hintsmith_python::syntax::{Field, Kind, ModuleIndex, Node, is_mock_class};
use hintsmith_python::types::{CALLABLE, ClassLookup, Origin, QualifiedName, Type};

struct Classifier<'a> {
    overlay: &'a Overlay<'a>,
    snapshot: &'a Snapshot<'a>,
    targets: &'a TargetFunctions,
    module: &'a ModuleIndex<'a>,
    error: &'a MappedDiagnostic,
    /// The code at the diagnostic's location. For a keyword argument, its value.
    node: Node<'a>,
    operands: OperandTypes<'a>,
    is_in_test: bool,
}

pub fn shows_wrong_type(
    overlay: &Overlay,
    snapshot: &Snapshot,
    targets: &TargetFunctions,
    error: &MappedDiagnostic,
) -> bool {
    use DiagnosticKind::*;
    let (modules, file) = (overlay.modules, error.key.file);
    let (node, is_in_test) = (error.get_node(modules), modules.project[file].is_test);
    match error.kind {
        _ if !error.annotation_slots.is_empty() => true,
        RedundantCode | UnusedIgnore | Deprecated => false,
        ArgumentType | Assignment | Attribute | Iteration | NoOverload | NotCallable | Operator
        | Return | Subscript | Yield => {
            let is_value = !matches!(error.kind, Return | Yield);
            if is_in_test && is_value && node.is_expected_to_raise() {
                return false;
            }
            let node = node.get_keyword().map_or(node, |_| node.get_argument_value());
            let root = node.get_receiving_call().or(find_assignment(node)).unwrap_or(node);
            let (module, operands) =
                (&modules[file], OperandTypes::new(overlay, snapshot, file, root));
            !Classifier { overlay, snapshot, targets, module, error, node, operands, is_in_test }
                .is_explained()
        }
        _ => true,
    }
}

/// The assignment of which `node` is one side.
fn find_assignment(node: Node) -> Option<Node> {
    [node, node.parent()].into_iter().find(|node| node.kind().is_assignment())
}

impl Classifier<'_> {
    fn is_explained(&self) -> bool {
        let node = self.node;
        let is_explained = match self.error.kind {
            DiagnosticKind::ArgumentType => {
                self.is_mock_argument() || self.are_arguments_plausible(&[node])
            }
            DiagnosticKind::NoOverload => self.are_arguments_plausible(&self.list_arguments()),
            DiagnosticKind::Assignment => self.is_store_explained(),
            DiagnosticKind::Attribute if node.kind() == Kind::Attribute => {
                node.get_first_child().is_some_and(|receiver| {
                    self.is_mock_access(receiver)
                        || self.is_member_plausible(receiver, node.get_last_name())
                })
            }
            DiagnosticKind::Iteration => self.is_member_plausible(node, "__iter__"),
            DiagnosticKind::NotCallable => (node.field(Field::Function))
                .is_some_and(|callee| self.is_member_plausible(callee, "__call__")),
            DiagnosticKind::Subscript => (node.field(Field::Value))
                .is_some_and(|receiver| self.is_member_plausible(receiver, "__getitem__")),
            DiagnosticKind::Operator => self.are_operands_plausible(),
            _ => false,
        };
        is_explained || self.reads_library_field()
    }

    fn list_arguments(&self) -> Vec<Node<'_>> {
        let arguments = self.node.get_arguments();
        arguments
            .map(|node| node.get_keyword().map_or(node, |_| node.get_argument_value()))
            .collect()
    }

    /// Whether `value` is a union that the code uses as some of its members, those for which
    /// `is_supported` holds, so that a checker only demands narrowing.
    fn lacks_only_narrowing(&self, value: Node, is_supported: impl Fn(&Type) -> bool) -> bool {
        let members = self.operands.get_type(value).get_members().iter();
        let (supported, unsupported): (Vec<&Type>, Vec<_>) =
            members.partition(|ty| is_supported(ty));
        // A body that cannot use a member of its own parameter's type shows that type to be too wide.
        let is_generated_parameter =
            self.module.resolve_parameter(value).is_some_and(|index| self.is_generated(index));
        let is_tolerated = match unsupported[..] {
            [] => false,
            // A getter usually initializes an attribute that starts as `None`, and never returns that.
            [Type::None] => !self.targets.getter_names.contains(value.get_last_name()),
            _ => self.is_in_test || self.is_in_untyped_function(),
        };
        is_tolerated && !supported.is_empty() && !is_generated_parameter
    }

    fn is_generated(&self, index: usize) -> bool {
        self.overlay.is_written(SlotId { file: self.error.key.file, index })
    }

    /// Whether the function has no annotation and can get none. mypy does not check it by default.
    fn is_in_untyped_function(&self) -> bool {
        self.module.find_enclosing_function(self.node).is_some_and(|function| {
            let mut slots = self.module.functions[function].get_slots();
            slots.all(|index| self.module.slots[index].annotation.is_none())
                && !self
                    .targets
                    .ids
                    .contains(&FunctionId { file: self.error.key.file, index: function })
        })
    }

    fn is_member_plausible(&self, receiver: Node, member: &str) -> bool {
        let snapshot = self.snapshot;
        let is_missing = |ty: &Type| snapshot.has_member(ty, member) == Some(false);
        let is_dynamic = |ty: &Type| {
            self.error.kind == DiagnosticKind::Attribute && snapshot.has_dynamic_member(ty, member)
        };
        let members = self.operands.get_type(receiver).get_members();
        let missing = members.iter().filter(|ty| is_missing(ty)).collect_vec();
        // ty reports an index that is out of bounds under the same kind.
        let is_about_none = !missing.contains(&&Type::None) || self.error.mentions_none();
        (!missing.is_empty() && missing.iter().all(|ty| is_dynamic(ty)))
            || (is_about_none
                && self.lacks_only_narrowing(receiver, |ty| !is_missing(ty) || is_dynamic(ty)))
    }

    /// Production code that may pass another type to a generated annotation contradicts it.
    fn are_arguments_plausible(&self, arguments: &[Node]) -> bool {
        let is_accepted = |argument: Node, ty: &Type| {
            let mut expected = self.operands.get_expected_types(argument).iter();
            expected.any(|expected| self.snapshot.is_assignable(ty, expected))
        };
        let is_rejected = |argument: &&Node| {
            let mut members = self.operands.get_type(**argument).get_members().iter();
            !members.all(|ty| is_accepted(**argument, ty))
        };
        let rejected = arguments.iter().filter(is_rejected).collect_vec();
        (self.is_in_test || self.iter_generated_parameters().next().is_none())
            && !rejected.is_empty()
            && (rejected.into_iter()).all(|&argument| {
                self.lacks_only_narrowing(argument, |ty| is_accepted(argument, ty))
            })
    }

    fn iter_generated_parameters(&self) -> impl Iterator<Item = &SlotId> {
        self.error.related_slots.iter().filter(|slot| self.overlay.is_written(**slot))
    }

    /// An operation that is valid for operands of one type, of which one may be `None`.
    fn are_operands_plausible(&self) -> bool {
        let Some((left, method, others)) = self.node.to_special_method() else { return false };
        let &[right] = &others[..] else { return false };
        if method == "__contains__" {
            return self.is_member_plausible(left, method);
        }
        let [left_type, right_type] =
            [left, right].map(|node| self.operands.get_type(node).exclude_none());
        self.snapshot.has_member(&left_type, method) == Some(true)
            && (self.snapshot.is_assignable(&left_type, &right_type)
                || self.snapshot.is_assignable(&right_type, &left_type))
            && [left, right]
                .into_iter()
                .any(|node| self.lacks_only_narrowing(node, |ty| *ty != Type::None))
    }

    fn is_test_double(&self, value: Node) -> bool {
        let project = self.overlay.modules.project;
        let is_double = |ty: &Type| {
            ty.get_name().is_some_and(|class| {
                is_mock_class(class)
                    || self
                        .snapshot
                        .find_defining_file(class)
                        .is_some_and(|file| project[file].is_test)
            })
        };
        self.is_in_test && self.operands.get_type(value).contains(&is_double)
    }

    /// For a test's own helper, a test double is a real argument.
    fn is_mock_argument(&self) -> bool {
        let project = self.overlay.modules.project;
        self.is_test_double(self.node)
            && self.iter_generated_parameters().all(|slot| !project[slot.file].is_test)
    }

    /// A test can substitute a mock or a subclass for anything but a value of the standard library.
    fn is_mock_access(&self, receiver: Node) -> bool {
        let is_replaceable = |ty: &Type| {
            let get_origin = |class| self.snapshot.get_class_info(class).origin;
            ty.is_class(CALLABLE)
                || ty.get_name().is_some_and(|class| get_origin(class) != Origin::StandardLibrary)
        };
        self.is_in_test
            && self.module.resolve_parameter(receiver).is_none()
            && self.operands.get_type(receiver).get_members().iter().any(is_replaceable)
    }

    /// An assignment to an attribute that a test patches, that a library manages, or whose owner
    /// may be `None`.
    fn is_store_explained(&self) -> bool {
        let assignment = find_assignment(self.node);
        let target = assignment.and_then(|assignment| assignment.field(Field::Left));
        let Some(target) = target.filter(|target| target.kind() == Kind::Attribute) else {
            return false;
        };
        let is_patch = target.get_assigned_value().is_some_and(|value| {
            self.is_test_double(value)
                || (self.is_in_test && self.operands.get_type(value).is_class(CALLABLE))
        });
        let is_declared_by_overlay = || {
            self.overlay.iter_written_slots().any(|slot| {
                let slot = slot.get_slot(self.overlay.modules);
                slot.get_function().is_none() && has_word(slot.name, target.get_last_name())
            })
        };
        let is_owner_optional = || {
            target
                .get_first_child()
                .is_some_and(|owner| self.is_member_plausible(owner, target.get_last_name()))
        };
        is_patch
            || ((self.is_managed_by_library(target) || is_owner_optional())
                && !is_declared_by_overlay())
    }

    fn is_managed_by_library(&self, access: Node) -> bool {
        let owner = access.get_first_child().filter(|_| access.kind() == Kind::Attribute);
        owner.is_some_and(|owner| {
            let project = self.overlay.modules.project;
            // The type of `self` is a type variable.
            let class =
                self.module.resolve_receiver(owner).and(self.module.find_enclosing_class(owner));
            let class = class.map(|class| {
                QualifiedName::new(
                    &project[self.error.key.file].module,
                    &self.module.classes[class].path,
                )
            });
            let members = self.operands.get_type(owner).get_members().iter();
            members
                .filter_map(Type::get_name)
                .chain(&class)
                .any(|class| self.snapshot.is_rewritten_by_library(class))
        })
    }

    /// Whether the diagnostic is about a field of a model, such as Django's `CharField`, which the
    /// library replaces with its value.
    fn reads_library_field(&self) -> bool {
        let arguments = self.list_arguments();
        let holds_field = |variable: Node| {
            let class =
                self.operands.get_type(variable).get_members().iter().filter_map(Type::get_name);
            let mut values =
                self.module.iter_bindings(variable).filter_map(Node::get_assigned_value);
            class.into_iter().any(|class| {
                has_word(&self.error.message, class.get_last_name())
                    && is_model_field(self.snapshot, class)
            }) && values.any(|value| value.kind() == Kind::Attribute)
        };
        self.node.descendants().any(holds_field)
            || self.node.descendants().filter(|node| node.kind() == Kind::Attribute).any(|access| {
                // That message names no type.
                let is_argument =
                    self.error.kind == DiagnosticKind::NoOverload && arguments.contains(&access);
                let mut classes =
                    self.operands.get_type(access).get_members().iter().filter_map(Type::get_name);
                classes.any(|class| {
                    (is_argument || has_word(&self.error.message, class.get_last_name()))
                        && self.snapshot.get_class_info(class).origin == Origin::Dependency
                }) && self.is_managed_by_library(access)
            })
    }
}
